"""Fine-tunes each model with each seed, and scores it at each level of noise."""

import dataclasses
import gc
import logging
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.sources import AUTHORS_MEDICAL_MODEL, open_model
from charbert_tf.data.examples import Splits, fingerprint
from charbert_tf.errors import InputError
from charbert_tf.finetuning.noise import with_noise
from charbert_tf.finetuning.run import finetune_on, head_choice, read_splits
from charbert_tf.finetuning.scoring import predict_and_score, scored_split, write_answer_key
from charbert_tf.io.writing import FolderInUse
from charbert_tf.settings.study import StudySettings
from charbert_tf.study.folder import Run, StudyFolder, noisy_predictions, planned_runs
from charbert_tf.tasks.task import Task
from charbert_tf.training.cluster import find_cluster
from charbert_tf.training.devices import find_hardware
from charbert_tf.training.run_folder import RunFolder

log = logging.getLogger(__name__)


def run_unfinished(settings: StudySettings) -> int:
    """Does this machine's runs, and returns how many of the study's are still unfinished."""
    if find_cluster():
        raise InputError(
            "a study is divided by --run_index, so start it without TF_CONFIG or `srun --ntasks`"
        )
    choice = head_choice(settings)
    find_hardware(settings.num_devices)  # first, because opening a model runs ops
    folder, models = (
        StudyFolder(Path(settings.output_dir)),
        _named_models(settings.init_checkpoint, settings.model_names, settings.model),
    )
    data = read_splits(settings, choice)
    if not (split := scored_split(data)):
        raise InputError(
            f"{settings.data_dir or 'the files given'}: a study needs a labelled test or dev set"
        )
    seeds = range(settings.random_seed, settings.random_seed + settings.num_seeds)
    flags = settings.deciding()
    runs = planned_runs(models, seeds, flags)
    chosen, data_sha256 = (
        _chosen(len(runs), settings.run_index, settings.run_stride),
        fingerprint(data.train, data.dev, data.test),
    )

    folder.check(flags, models, data_sha256)
    for name, source in models.items():  # so that a bad name fails now, and not hours later
        if source and not all(folder.of(run).is_finished() for run in runs if run.model == name):
            open_model(source)
    folder.begin(flags, models, seeds, data_sha256)
    write_answer_key(folder.path, data, choice, settings.negative_label)

    for index in chosen:
        run, place = runs[index], folder.of(runs[index])
        assert run.seed is not None
        if not place.is_finished():
            noise = f", {run.noise:.0%} noise" if run.noise else ""
            log.info("\nRun %d of 0-%d: %s, seed %d%s", index, len(runs) - 1, run.model, run.seed, noise)
            splits = {
                name: _noisy(data, name, run.noise, settings.noise_seed) for name in ("train", "dev", "test")
            }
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
            shutil.rmtree(weights, ignore_errors=True)  # another process may be deleting it too
    return sum(not folder.of(run).is_finished() for run in runs)


def _score_noise(
    data: Splits, split: str, settings: StudySettings, task: Task, run: RunFolder
) -> dict[str, Any]:
    scores = []
    for level in settings.noise_levels[1:] if settings.noise_splits == "test" else ():
        examples, path = _noisy(data, split, level, settings.noise_seed), noisy_predictions(run, level)
        found = predict_and_score(task, examples, data.missed.get(split, ()), settings.eval_batch_size, path)
        scores.append({"level": level, **(found or {})})
    return {"noisy": scores}


def _noisy(data: Splits, split: str, level: float, seed: int) -> Any:
    return with_noise(getattr(data, split), level, f"{seed} {split}")


def _named_models(sources: Sequence[str], names: Sequence[str], size: str | None) -> dict[str, str | None]:
    if not sources:
        return {next(iter(names), Path(size or AUTHORS_MEDICAL_MODEL).stem): None}
    paths = [Path(source) for source in sources]
    names = names or [(path.parent if path.name == "model" else path).resolve().name for path in paths]
    if len({Run(name, 0).model_folder for name in names}) < len(names):
        raise InputError(
            f"the models' names ({', '.join(names)}) are too similar; give others in --model_names"
        )
    return dict(zip(names, sources, strict=True))


def _chosen(count: int, run_index: Sequence[int], stride: int | None) -> list[int]:
    if beyond := [index for index in run_index if not 0 <= index < count]:
        raise InputError(f"--run_index={beyond[0]}: the study's runs are 0 to {count - 1}")
    every = (range(first, count, stride or count) for first in run_index)
    return sorted({index for indices in every for index in indices} or range(count))
