"""run_classifier.py: a task's files -> a fine-tuned model, its scores, predictions and export."""

import dataclasses
import logging
import math
import pkgutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.folder import StoredModel, read_model
from charbert_tf.checkpoints.sources import AUTHORS_MEDICAL_MODEL
from charbert_tf.checkpoints.weights import load_weights, report_loading
from charbert_tf.data.examples import Splits, fingerprint
from charbert_tf.errors import InputError
from charbert_tf.finetuning.head_config import trained_head, with_head
from charbert_tf.finetuning.objective import FineTuningObjective
from charbert_tf.finetuning.scoring import report_cuts, score_splits, write_answer_key
from charbert_tf.inference.export import export_model
from charbert_tf.runs.starting import starting_model
from charbert_tf.settings.task_table import TASKS
from charbert_tf.settings.training import FinetuneSettings
from charbert_tf.tasks.kinds import load_task
from charbert_tf.tasks.task import Task
from charbert_tf.training.cluster import find_cluster
from charbert_tf.training.devices import Hardware, find_hardware
from charbert_tf.training.loop import Recipe, kept_step, train
from charbert_tf.training.optimizers import AdamW, FrozenEmbedder, ProjectionOnly, Schedule
from charbert_tf.training.run_folder import RunFolder, guarded

log = logging.getLogger(__name__)

_NARROW = 512  # hidden units
SMALL_MODEL_ADVICE = "A small model needs a --learning_rate of 1e-4 to 5e-4."


def finetune(settings: FinetuneSettings) -> dict[str, Any] | None:
    """The results; on a cluster, only the chief gets them."""
    folder = RunFolder(Path(settings.output_dir))
    if not settings.do_train:
        if (cluster := find_cluster()) and not cluster.is_chief:
            return None
        with guarded(folder):
            return _score_only(settings, folder)
    data = read_splits(settings)

    def export(predictor: Task, folder: RunFolder) -> dict[str, Any]:
        write_answer_key(folder.path, data, settings.task, predictor.fine_tuned.negative_label)
        export_model(predictor, folder.export)
        return {}

    return finetune_on(data, settings, export)


def finetune_on(
    data: Splits, settings: FinetuneSettings, lastly: Callable[[Task, RunFolder], dict[str, Any]]
) -> dict[str, Any] | None:
    """`lastly` gets the trained model before the run counts as finished, and may add to its results."""
    folder, data_sha256 = RunFolder(Path(settings.output_dir)), fingerprint(data.train, data.dev, data.test)
    if results := folder.finished_results(settings, data_sha256):
        return results

    hardware = find_hardware(settings)
    with guarded(folder, hardware):
        history = _train(settings, hardware, data, data_sha256)
        if not hardware.is_chief:
            return None
        # In float32 on one device, whatever trained it: these are the answers that the export gives.
        predictor = load_task(read_model(folder.model), str(folder.model))
        results = score_splits(predictor, data, settings.eval_batch_size, folder.path) | history
        results |= lastly(predictor, folder)
        folder.finish(results)
    return results


def _train(settings: FinetuneSettings, hardware: Hardware, data: Splits, data_sha256: str) -> dict[str, Any]:
    source = settings.init_checkpoint or (None if settings.model else AUTHORS_MEDICAL_MODEL)
    name = source or settings.model or ""
    start = with_head(_open(settings, source), name, data, settings)
    optimizer = _optimizer(start, settings)
    if settings.learning_rate == FinetuneSettings.learning_rate and start.config.hidden_size < _NARROW:
        log.info("The default rate suits base size. %s", SMALL_MODEL_ADVICE)
    with hardware.building(settings.random_seed):
        task = FineTuningObjective(start, data, settings)
    load_weights(task.network, start.weights, name)
    report_loading(task.network, start.weights, name)
    is_frozen = issubclass(optimizer, FrozenEmbedder) and start.config.reads_characters
    if is_frozen and settings.fast_path and not hardware.xla:  # XLA would compile for each number of words
        task.freeze_features()
    report_cuts(task.predictor, "train", data.train)
    steps = math.ceil(settings.num_train_epochs * task.steps_an_epoch)
    recipe = Recipe(
        "Fine-tuning",
        optimizer,
        Schedule(settings.learning_rate, steps, settings.warmup_proportion),
        evaluate_every=task.steps_an_epoch,
        keep_best=TASKS[settings.task].best_by,
        name_evaluation=lambda step: f"Epoch {math.ceil(step / task.steps_an_epoch)}, dev",
        fast_path=settings.fast_path,
    )
    position = train(task, recipe, settings, hardware, data_sha256)
    step = kept_step(position, recipe)
    return {
        "kept_step": step,
        "kept_epoch": math.ceil(step / task.steps_an_epoch),
        "evaluations": position.evaluations,
    }


def _optimizer(model: StoredModel, settings: FinetuneSettings) -> type[AdamW]:
    part = settings.tune_embedder
    if part == "auto" and model.grafted:
        log.info("This is a graft, so of its CNN only the projection is tuned; see --tune_embedder.")
        return ProjectionOnly
    if part == "projection" and not model.config.reads_characters:
        raise InputError("--tune_embedder=projection: a wordpiece model has none")
    return {"projection": ProjectionOnly, "none": FrozenEmbedder}.get(part, AdamW)


def _score_only(settings: FinetuneSettings, folder: RunFolder) -> dict[str, Any]:
    source = _model_to_score(settings, folder)
    model = _open(settings, source)
    if not (head := trained_head(model, settings.task)):
        raise InputError(f"--nodo_train: {source} is not fine-tuned for {settings.task}")
    data = read_splits(settings, head.labels)
    own: dict[str, Any] = folder.results() if folder.recorded() else {"scored_model": source}
    _keep_own_scores(folder, own.get("sha256", {}), data)
    predictor = load_task(with_head(model, source, data, settings), source)
    results = own | score_splits(predictor, data, settings.eval_batch_size, folder.path)
    results["sha256"] = own.get("sha256", {}) | results["sha256"]
    if data.test or "test" not in own:  # the dev set's key must not take the place of the test set's
        write_answer_key(folder.path, data, settings.task, predictor.fine_tuned.negative_label)
    folder.finish(results)
    return results


def _keep_own_scores(folder: RunFolder, sha256: dict[str, str], data: Splits) -> None:
    """Scoring in a run's folder may add a split or repeat one, but not put other data's in its place."""
    for split, scored in sha256.items():
        if (examples := getattr(data, split)) and fingerprint(examples) != scored:
            raise InputError(
                f"{folder.path} holds the {split} results of other examples; "
                f"give --init_checkpoint={folder.path} and a new --output_dir"
            )


def read_splits(settings: FinetuneSettings, labels: Sequence[str] | None = None) -> Splits:
    read = pkgutil.resolve_name(f"charbert_tf.data.{TASKS[settings.task].reader}")
    data: Splits = read(settings.data_files(), labels)
    place = settings.data_dir or "the files given"
    if settings.do_train and not data.train:
        raise InputError(f"{place}: there is no training set; --nodo_train scores an existing model")
    wanted = {"train": settings.do_train, "dev": settings.do_eval, "test": settings.do_predict}
    splits: dict[str, Any] = {
        split: getattr(data, split) if is_wanted else [] for split, is_wanted in wanted.items()
    }
    if not any(splits.values()):
        raise InputError(f"{place}: there is none of the splits that the flags ask for")
    log.info("Examples: %s", ", ".join(f"{len(examples):,} {split}" for split, examples in splits.items()))
    return dataclasses.replace(data, **splits)


def _model_to_score(settings: FinetuneSettings, folder: RunFolder) -> str:
    """As in Google's scripts, --nodo_train scores the model that a run left in output_dir."""
    if recorded := folder.recorded():
        given = settings.init_checkpoint
        names_this_run = given and Path(given).resolve() in (folder.path.resolve(), folder.model.resolve())
        if not names_this_run and given not in (None, recorded["flags"]["init_checkpoint"]):
            raise InputError(f"{folder.path} holds another run than {given}; choose a new --output_dir")
        if not folder.is_finished():
            raise InputError(
                f"the run in {folder.path} has not finished; resume it, or choose a new --output_dir"
            )
        return str(folder.path)
    if not settings.init_checkpoint:
        raise InputError(
            f"--nodo_train: {folder.path} holds no model to score; give one as --init_checkpoint"
        )
    return settings.init_checkpoint


def _open(settings: FinetuneSettings, source: str | None) -> StoredModel:
    try:
        return starting_model(settings, source, settings.do_lower_case, settings.max_seq_length)
    except InputError as error:
        if source == AUTHORS_MEDICAL_MODEL and not settings.init_checkpoint:
            raise InputError(
                f"{error}. This is the default model; --init_checkpoint names another, "
                "and --model=tiny starts from nothing"
            ) from None
        raise
