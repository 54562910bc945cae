"""Fine-tunes each model under each seed, and scores it at each level of noise."""

import dataclasses
import gc
import logging
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.sources import AUTHORS_MEDICAL_MODEL, open_model
from charbert_tf.data.examples import Splits, fingerprint
from charbert_tf.errors import InputError
from charbert_tf.finetuning.noise import with_noise
from charbert_tf.finetuning.run import finetune_on, read_splits
from charbert_tf.finetuning.scoring import predict_and_score, scored_split, write_answer_key
from charbert_tf.io.writing import FolderInUse
from charbert_tf.settings.study import StudySettings
from charbert_tf.study.folder import Run, StudyFolder, noisy_predictions, planned_runs
from charbert_tf.tasks.task import Task
from charbert_tf.training.cluster import find_cluster
from charbert_tf.training.devices import find_hardware
from charbert_tf.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def run_study(settings: StudySettings) -> int:
    """Returns how many runs are still unfinished."""
    if find_cluster():
        raise InputError(
            "a study is divided by --run_index, so start it without TF_CONFIG or `srun --ntasks`"
        )
    find_hardware(settings)  # first: devices cannot be divided once an op has run
    folder, models = StudyFolder(Path(settings.output_dir)), _named_models(settings)
    data = read_splits(settings)
    if not (split := scored_split(data)):
        raise InputError(
            f"{settings.data_dir or 'the files given'}: a study needs a labelled test or dev set"
        )
    seeds = range(settings.random_seed, settings.random_seed + settings.num_seeds)
    runs = planned_runs(models, seeds, settings.deciding())
    chosen, data_sha256 = _chosen(len(runs), settings), fingerprint(data.train, data.dev, data.test)

    folder.check(settings, models, data_sha256)
    for name, source in models.items():  # now, and not hours from now
        if source and not all(folder.of(run).is_finished() for run in runs if run.model == name):
            open_model(source)
    folder.begin(settings, models, seeds, data_sha256)
    write_answer_key(folder.path, data, settings.task, settings.negative_label)

    for index in chosen:
        run, place = runs[index], folder.of(runs[index])
        assert run.seed is not None
        if not place.is_finished():
            noise = f", {run.noise:.0%} noise" if run.noise else ""
            log.info("\nRun %d of 0-%d: %s, seed %d%s", index, len(runs) - 1, run.model, run.seed, noise)
            splits = {name: _noisy(data, name, run.noise, settings) for name in ("train", "dev", "test")}
            try:
                finetune_on(
                    dataclasses.replace(data, **splits),
                    settings.of_run(models[run.model], run.seed, str(place.path)),
                    partial(_score_noise, data, split, settings),
                )
            except FolderInUse:
                log.info("Another process has this run.")
                continue
            gc.collect()  # a model's graphs refer to each other
        for weights in (place.checkpoints,) if settings.keep_models else (place.checkpoints, place.model):
            shutil.rmtree(weights, ignore_errors=True)  # another process may be at it too
    return sum(not folder.of(run).is_finished() for run in runs)


def _score_noise(
    data: Splits, split: str, settings: StudySettings, predictor: Task, run: RunFolder
) -> dict[str, Any]:
    scores = []
    for level in settings.noise_levels[1:] if settings.noise_splits == "test" else ():
        examples, path = _noisy(data, split, level, settings), noisy_predictions(run, level)
        found = predict_and_score(
            predictor, examples, data.missed.get(split, ()), settings.eval_batch_size, path
        )
        scores.append({"level": level, **(found or {})})
    return {"noisy": scores}


def _noisy(data: Splits, split: str, level: float, settings: StudySettings) -> Any:
    return with_noise(getattr(data, split), level, f"{settings.noise_seed} {split}")


def _named_models(settings: StudySettings) -> dict[str, str | None]:
    if not settings.init_checkpoint:
        return {next(iter(settings.model_names), Path(settings.model or AUTHORS_MEDICAL_MODEL).stem): None}
    paths = [Path(source) for source in settings.init_checkpoint]
    names = settings.model_names or [
        (path.parent if path.name == "model" else path).resolve().name for path in paths
    ]
    if len({Run(name, 0).model_folder for name in names}) < len(names):
        raise InputError(
            f"the models' names ({', '.join(names)}) are too alike; give others in --model_names"
        )
    return dict(zip(names, settings.init_checkpoint, strict=True))


def _chosen(count: int, settings: StudySettings) -> list[int]:
    if beyond := [index for index in settings.run_index if not 0 <= index < count]:
        raise InputError(f"--run_index={beyond[0]}: the study's runs are 0 to {count - 1}")
    every = (range(first, count, settings.run_stride or count) for first in settings.run_index)
    return sorted({index for indices in every for index in indices} or range(count))
