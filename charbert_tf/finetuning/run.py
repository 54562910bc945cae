"""run_classifier.py: a task's files -> a fine-tuned model, its scores, predictions and export."""

import dataclasses
import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.folder import HeadConfig, StoredModel, read_model
from charbert_tf.checkpoints.sources import AUTHORS_MEDICAL_MODEL, starting_model
from charbert_tf.checkpoints.weights import load_weights, report_loading
from charbert_tf.data.examples import Splits, fingerprint
from charbert_tf.errors import InputError
from charbert_tf.finetuning.head_config import HeadChoice, new_head, trained_head, with_head
from charbert_tf.finetuning.objective import FineTuningObjective
from charbert_tf.finetuning.raw_text import RawTextScorer
from charbert_tf.finetuning.scoring import score_splits, write_answer_key
from charbert_tf.inference.export import cannot_export, export_model
from charbert_tf.inference.loaded import LoadedModel
from charbert_tf.settings.training import FinetuneSettings
from charbert_tf.tasks.loading import load_task
from charbert_tf.tasks.table import TASKS
from charbert_tf.tasks.task import Task
from charbert_tf.training.cluster import find_cluster
from charbert_tf.training.loop import Recipe
from charbert_tf.training.optimizers import AdamW, FrozenEmbedder, ProjectionOnly, Schedule
from charbert_tf.training.run import TrainingRun
from charbert_tf.training.run_folder import RunFolder, guarded

log = logging.getLogger(__name__)

_baselines: dict[tuple[str | None, ...], dict[str, Any] | None] = {}  # the runs of a study share one

_MAX_PROBABILITIES = 50_000_000  # in a file of predictions, which then has 1.5 GB
_SMALL_HIDDEN_SIZE = 512
SMALL_MODEL_ADVICE = "A small model needs a --learning_rate of 1e-4 to 5e-4."


def finetune(settings: FinetuneSettings) -> dict[str, Any] | None:
    """The results; on a cluster, only the chief gets them."""
    if not settings.do_train:
        if (cluster := find_cluster()) and not cluster.is_chief:
            return None
        with guarded(folder := RunFolder(Path(settings.output_dir))):
            return _score_only(settings, folder)
    choice = head_choice(settings)
    data = read_splits(settings, choice)
    score_raw_text = _raw_text_scoring(settings, new_head(choice, data))

    def finish(task: Task, folder: RunFolder) -> dict[str, Any]:
        write_answer_key(folder.path, data, choice, task.head_config.negative_label)
        if settings.do_export and task.tokenizer.is_exportable:
            export_model(task, folder.export)
        return score_raw_text(task)

    results = finetune_on(data, settings, finish)
    if results and settings.tagger and "raw_text" not in results:  # the run had finished without a tagger
        return finetune(dataclasses.replace(settings, do_train=False))
    return results


def finetune_on(
    data: Splits, settings: FinetuneSettings, after_training: Callable[[Task, RunFolder], dict[str, Any]]
) -> dict[str, Any] | None:
    """`after_training` gets the trained model before the run counts as finished, and may add results."""
    run, data_sha256 = TrainingRun(settings), fingerprint(data.train, data.dev, data.test)
    if results := run.finished_results(data_sha256):
        return results

    with run.guarded():
        trained, history = _train(run, settings, data, data_sha256)
        if not run.hardware.is_chief:
            return None
        # Scored in float32 on one device, however it was trained, so these are the export's answers.
        kept, name = read_model(run.folder.model), str(run.folder.model)
        is_plain = run.hardware.precision == "float32" and run.hardware.replicas == 1
        if is_plain and trained.head_config == kept.fine_tuned:
            task = trained  # whose graph is traced already
            load_weights(task.network, kept.weights, name)
        else:
            task = load_task(kept, name)
        results = score_splits(task, data, settings.eval_batch_size, run.folder.path) | history
        if settings.baseline:
            results |= _baseline(task, data, data_sha256)
        results |= after_training(task, run.folder)
        run.folder.finish(results)
    return results


def _baseline(task: Task, data: Splits, data_sha256: str) -> dict[str, Any]:
    head = task.head_config
    if (key := (data_sha256, head.task, head.negative_label)) not in _baselines:
        _baselines[key] = task.baseline(head, data, TASKS[head.task].main_metric)
    return {"baseline": _baselines[key]} if _baselines[key] else {}


def score_on(
    data: Splits, settings: FinetuneSettings, after_scoring: Callable[[Task, RunFolder], dict[str, Any]]
) -> dict[str, Any]:
    """`finetune_on` for a model that is fine-tuned already."""
    source = settings.init_checkpoint or ""
    with guarded(folder := RunFolder(Path(settings.output_dir))):
        model = with_head(_open(settings, source), source, head_choice(settings), data, do_train=False)
        task = load_task(model, source)
        results = score_splits(task, data, settings.eval_batch_size, folder.path) | {"scored_model": source}
        folder.finish(results := results | after_scoring(task, folder))
    return results


def _train(
    run: TrainingRun, settings: FinetuneSettings, data: Splits, data_sha256: str
) -> tuple[Task, dict[str, Any]]:
    source = settings.init_checkpoint or (None if settings.model else AUTHORS_MEDICAL_MODEL)
    name = source or settings.model or ""
    start = with_head(_open(settings, source and run.pinned(source)), name, head_choice(settings), data)
    if pooling := settings.classifier_pooling:
        start = dataclasses.replace(
            start, config=dataclasses.replace(start.config, classifier_pooling=pooling)
        )
    if settings.do_export and not start.is_exportable:
        log.warning("the run will write no SavedModel: %s", cannot_export(name))
    has_own_rate = settings.tune_embedder == "auto" and settings.embedder_learning_rate
    optimizer = _optimizer_class(start, "all" if has_own_rate else settings.tune_embedder)
    is_small = start.config.hidden_size < _SMALL_HIDDEN_SIZE
    if is_small and settings.learning_rate == FinetuneSettings.learning_rate:
        log.info("The default rate suits base size. %s", SMALL_MODEL_ADVICE)
    with run.building():
        objective = FineTuningObjective(
            start,
            data,
            batch_size=settings.train_batch_size,
            seed=settings.random_seed,
            eval_batch_size=settings.eval_batch_size,
            misspelling_prob=settings.misspelling_prob,
            misspeller=settings.misspeller(),
            num_epochs=settings.num_train_epochs,
        )
    objective.network.backbone.recomputes_activations = settings.recompute_activations
    load_weights(objective.network, start.weights, name)
    report_loading(objective.network, start.weights, name)
    is_frozen = issubclass(optimizer, FrozenEmbedder) and start.config.reads_characters
    if is_frozen and settings.fast_path and not run.hardware.xla:  # XLA would compile for each word count
        objective.freeze_features()
    objective.task.report_limits("train", data.train)
    epoch = objective.steps_per_epoch
    head_rate = settings.head_learning_rate or objective.task.head_learning_rate or settings.learning_rate
    recipe = Recipe(
        "Fine-tuning",
        run.optimizer(
            optimizer,
            head_rate_factor=head_rate / settings.learning_rate,
            embedder_rate_factor=(settings.embedder_learning_rate or settings.learning_rate)
            / settings.learning_rate,
        ),
        Schedule(
            settings.learning_rate, math.ceil(settings.num_train_epochs * epoch), settings.warmup_proportion
        ),
        evaluate_every=epoch,
        save_every=settings.save_checkpoints_steps,
        keep_best=TASKS[settings.task].main_metric,
        name_evaluation=lambda step: f"Epoch {math.ceil(step / epoch)}, dev",
        fast_path=settings.fast_path,
        batch_size=objective.batch_size,
        longest_example=objective.longest_example,
    )
    state = run.train(objective, recipe, data_sha256, start)
    step = recipe.kept_step(state)
    history = {"kept_step": step, "kept_epoch": math.ceil(step / epoch), "evaluations": state.evaluations}
    return objective.task, history


def _optimizer_class(model: StoredModel, part: str) -> type[AdamW]:
    """`part` is the value of --tune_embedder."""
    if part == "auto" and model.grafted:
        log.info("This is a graft, so only the projection of its CNN is tuned; see --tune_embedder.")
        return ProjectionOnly
    if part == "projection" and not model.config.reads_characters:
        raise InputError("--tune_embedder=projection: a wordpiece model has none")
    return {"projection": ProjectionOnly, "none": FrozenEmbedder}.get(part, AdamW)


def _score_only(settings: FinetuneSettings, folder: RunFolder) -> dict[str, Any]:
    if settings.runtime != "tensorflow" and folder.recorded():
        raise InputError(
            f"--runtime={settings.runtime} would replace the run's own scores in {folder.path}; "
            "give the run as --init_checkpoint, with a new --output_dir"
        )
    source = _model_to_score(folder, settings.init_checkpoint)
    model = _open(settings, source)
    if not (head := trained_head(model, source, settings.task)):
        raise InputError(f"--nodo_train: {source} is not fine-tuned for {settings.task}")
    choice = HeadChoice(settings.task, settings.one_pass or head.one_pass, settings.head_flags())
    data, score_raw_text = read_splits(settings, choice, head), _raw_text_scoring(settings, head)
    own: dict[str, Any] = folder.results() if folder.recorded() else {"scored_model": source}
    _keep_own_scores(folder, own.get("sha256", {}), data)
    model = with_head(model, source, choice, data, do_train=False)
    task = LoadedModel(model, source, runtime=settings.chosen_runtime()).task
    results = own | score_splits(task, data, settings.eval_batch_size, folder.path)
    results |= score_raw_text(task)
    results["sha256"] = own.get("sha256", {}) | results["sha256"]
    if data.test or "test" not in own:  # the dev set's key must not replace the test set's
        write_answer_key(folder.path, data, choice, task.head_config.negative_label)
    folder.finish(results)
    return results


def _raw_text_scoring(settings: FinetuneSettings, head: HeadConfig) -> Callable[[Task], dict[str, Any]]:
    """What --tagger adds to the results."""
    if not settings.tagger:
        return lambda task: {}
    scorer = RawTextScorer(settings.tagger, head, settings.data_files())
    splits = ["dev"] * settings.do_eval + ["test"] * settings.do_predict
    return lambda task: {"raw_text": scorer(task, splits, settings.eval_batch_size)}


def _keep_own_scores(folder: RunFolder, sha256: dict[str, str], data: Splits) -> None:
    """Scoring in a run's folder may add a split or repeat one, but not replace one with other data."""
    for split, scored in sha256.items():
        if (examples := getattr(data, split)) and fingerprint(examples) != scored:
            raise InputError(
                f"{folder.path} holds the {split} results of other examples; "
                f"give --init_checkpoint={folder.path} and a new --output_dir"
            )


def head_choice(settings: FinetuneSettings) -> HeadChoice:
    return HeadChoice(settings.task, settings.one_pass, settings.head_flags())


def read_splits(settings: FinetuneSettings, choice: HeadChoice, trained: HeadConfig | None = None) -> Splits:
    """`trained` is the head of a model that is only being scored."""
    data = choice.entry.read(settings.data_files(), trained.labels if trained else None)
    data = choice.entry.task_class.prepare(data, choice.flags, trained)
    place = settings.data_dir or "the files given"
    if settings.do_train and not data.train:
        raise InputError(f"{place}: there is no training set; --nodo_train scores an existing model")
    if settings.train_on_dev and settings.do_train:
        if data.dev:
            log.info("--train_on_dev adds the %s dev examples to the training set.", f"{len(data.dev):,}")
        data = dataclasses.replace(data, train=data.train + data.dev, dev=[])
    wanted = {"train": settings.do_train, "dev": settings.do_eval, "test": settings.do_predict}
    splits: dict[str, Any] = {
        split: getattr(data, split) if is_wanted else [] for split, is_wanted in wanted.items()
    }
    if not any(splits.values()):
        raise InputError(f"{place}: there is none of the splits that the flags ask for")
    if (scored := max(len(splits["dev"]), len(splits["test"]))) * len(data.labels) > _MAX_PROBABILITIES:
        raise InputError(
            f"{place}: {scored:,} examples to score times {len(data.labels):,} labels is over the limit of "
            f"{_MAX_PROBABILITIES:,}; give smaller dev and test sets, or check --label_column"
        )
    log.info("Examples: %s", ", ".join(f"{len(examples):,} {split}" for split, examples in splits.items()))
    return dataclasses.replace(data, **splits)


def _model_to_score(folder: RunFolder, given: str | None) -> str:
    """As in Google's scripts, --nodo_train scores the model that a run left in output_dir."""
    if recorded := folder.recorded():
        names_this_run = given and Path(given).resolve() in (folder.path.resolve(), folder.model.resolve())
        if not names_this_run and given not in (None, recorded["flags"]["init_checkpoint"]):
            raise InputError(f"{folder.path} holds another run than {given}; choose a new --output_dir")
        if not folder.is_finished():
            raise InputError(
                f"the run in {folder.path} has not finished; resume it, or choose a new --output_dir"
            )
        return str(folder.path)
    if not given:
        raise InputError(
            f"--nodo_train: {folder.path} holds no model to score; give one as --init_checkpoint"
        )
    return given


def _open(settings: FinetuneSettings, source: str | None) -> StoredModel:
    try:
        return starting_model(
            source,
            settings.model,
            do_lower_case=settings.do_lower_case,
            max_seq_length=settings.max_seq_length,
            dropout=settings.dropout,
        )
    except InputError as error:
        if source == AUTHORS_MEDICAL_MODEL and not settings.init_checkpoint:
            raise InputError(
                f"{error}. This is the default model; --init_checkpoint names another, "
                "and --model=tiny trains from scratch"
            ) from None
        raise
