"""run_classifier.py: a task's files -> a fine-tuned model, its scores, predictions and export."""

import dataclasses
import hashlib
import json
import logging
import math
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.folder import FineTuned, StoredModel, read_model
from charbert_tf.checkpoints.sources import AUTHORS_MEDICAL_MODEL
from charbert_tf.checkpoints.weights import load_weights, report_loading
from charbert_tf.datasets import ddi
from charbert_tf.datasets.examples import Splits
from charbert_tf.errors import InputError
from charbert_tf.files.writing import write_text
from charbert_tf.runs.starting import starting_model
from charbert_tf.serving.export import export_model
from charbert_tf.settings.finetune import FinetuneSettings
from charbert_tf.tasks.classification import Classification
from charbert_tf.training.hardware import Hardware, find_hardware
from charbert_tf.training.loop import Recipe, kept_step, train
from charbert_tf.training.optimizers import AdamW
from charbert_tf.training.run_folder import RunFolder
from charbert_tf.training.schedule import Schedule

log = logging.getLogger(__name__)

_DEFAULT_LENGTH = 128


def finetune(settings: FinetuneSettings) -> dict[str, Any]:
    folder = RunFolder(Path(settings.output_dir))
    data = _read_splits(settings)
    data_sha256 = hashlib.sha256(json.dumps(dataclasses.asdict(data)).encode()).hexdigest()
    if settings.do_train and (results := folder.finished_results(settings, data_sha256)):
        return results

    hardware = find_hardware(settings)
    source = _source(settings, folder)
    model = _with_head(_open(settings, source), source, settings)
    history = {}
    if settings.do_train:
        history = _train(model, source or settings.model or "", data, settings, hardware, data_sha256)
        model, source = read_model(folder.model), str(folder.model)

    # In float32 on one device, whatever trained it: these are the answers that the export gives.
    task = Classification(model, dataclasses.replace(data, train=[]), ddi.NEGATIVE_LABEL, settings)
    load_weights(task.network, model.weights, source or "")
    results = _score(task, data, folder) | history
    if settings.do_train:
        export_model(task.classifier, folder.export)
    folder.finish(results)
    return results


def _read_splits(settings: FinetuneSettings) -> Splits:
    data = ddi.read(settings.data_dir)
    if settings.do_train and not data.train:
        raise InputError(
            f"{settings.data_dir}: it has no training set; --nodo_train scores an existing model"
        )
    data = Splits(
        data.train if settings.do_train else [],
        data.dev if settings.do_eval else [],
        data.test if settings.do_predict else [],
    )
    if not (data.train or data.dev or data.test):
        raise InputError(f"{settings.data_dir}: it has none of the splits that the flags ask for")
    log.info(
        "Examples: %s", ", ".join(f"{len(examples):,} {split}" for split, examples in vars(data).items())
    )
    return data


def _source(settings: FinetuneSettings, folder: RunFolder) -> str | None:
    """What to open. As in Google's scripts, --nodo_train scores the model that a run left in output_dir."""
    if settings.do_train:
        return settings.init_checkpoint or (None if settings.model else AUTHORS_MEDICAL_MODEL)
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


def _with_head(model: StoredModel, source: str | None, settings: FinetuneSettings) -> StoredModel:
    """Keeps a head that was trained for the same labels, and leaves any other behind."""
    earlier = model.fine_tuned if model.fine_tuned and model.fine_tuned.labels == ddi.LABELS else None
    if not (earlier or settings.do_train):
        raise InputError(f"--nodo_train: {source} is not fine-tuned for {settings.task}")
    default = (
        earlier.max_seq_length if earlier else min(_DEFAULT_LENGTH, model.config.max_position_embeddings)
    )
    fine_tuned = FineTuned(settings.task, ddi.LABELS, settings.max_seq_length or default, ddi.MARKERS)
    weights = {
        name: value
        for name, value in model.weights.items()
        if earlier or not name.startswith("classifier_head/")
    }
    return dataclasses.replace(model, weights=weights, fine_tuned=fine_tuned)


def _train(
    start: StoredModel,
    source: str,
    data: Splits,
    settings: FinetuneSettings,
    hardware: Hardware,
    data_sha256: str,
) -> dict[str, Any]:
    with hardware.building(settings.random_seed):
        task = Classification(start, data, ddi.NEGATIVE_LABEL, settings)
    load_weights(task.network, start.weights, source)
    report_loading(task.network, start.weights, source)
    task.report_truncation("train", data.train)
    steps = math.ceil(settings.num_train_epochs * task.steps_an_epoch)
    schedule = Schedule(settings.learning_rate, steps, settings.warmup_proportion)
    recipe = Recipe(
        "Fine-tuning", AdamW, schedule, task.steps_an_epoch, keep_best="f1", fast_path=settings.fast_path
    )
    position = train(task, recipe, settings, hardware, data_sha256)
    step = kept_step(position, recipe)
    return {
        "kept_step": step,
        "kept_epoch": math.ceil(step / task.steps_an_epoch),
        "evaluations": position.evaluations,
    }


def _score(task: Classification, data: Splits, folder: RunFolder) -> dict[str, Any]:
    results = {}
    for split, examples in (("dev", data.dev), ("test", data.test)):
        if not examples:
            continue
        task.report_truncation(split, examples)
        predictions = task.predict(examples)
        lines = (json.dumps(prediction, ensure_ascii=False) + "\n" for prediction in predictions)
        write_text(folder.path / f"{split}_predictions.jsonl", "".join(lines))
        if all(example.label is not None for example in examples):
            results[split] = task.score(examples, predictions)
        else:
            log.info("The %s set is not labelled, so it gets predictions and no score.", split)
    if "dev" in results:
        figures = sorted((name, value) for name, value in results["dev"].items() if name != "per_class")
        write_text(
            folder.path / "eval_results.txt", "".join(f"eval_{name} = {value}\n" for name, value in figures)
        )
    return results
