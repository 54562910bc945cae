"""run_pretraining.py: records -> a pre-trained model."""

import dataclasses
import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import load_weights, report_loading
from charbert_tf.errors import InputError
from charbert_tf.io.paths import as_path
from charbert_tf.pretraining.objective import PretrainingObjective, for_vocabulary
from charbert_tf.pretraining.records import Prepared, open_prepared
from charbert_tf.runs.starting import starting_model
from charbert_tf.settings.base import differences
from charbert_tf.settings.training import PretrainSettings
from charbert_tf.training.checkpoints import TrainState
from charbert_tf.training.devices import Hardware, find_hardware
from charbert_tf.training.loop import Recipe, train
from charbert_tf.training.optimizers import Lamb, Schedule
from charbert_tf.training.run_folder import RunFolder, guarded

log = logging.getLogger(__name__)


def pretrain(settings: PretrainSettings) -> dict[str, Any] | None:
    """The results; on a cluster, only the chief gets them."""
    folder = RunFolder(Path(settings.output_dir))
    data = open_prepared(as_path(settings.input_file))
    _check_records(data, settings)
    data_sha256 = _fingerprint(data)
    if results := folder.finished_results(settings, data_sha256):
        return results

    hardware = find_hardware(settings)
    with guarded(folder, hardware):
        position = _train(settings, hardware, data, data_sha256)
        if not hardware.is_chief:
            return None
        last = position.evaluations[-1] if position.evaluations else {}
        results = {
            "held_out": {name: value for name, value in last.items() if name != "step"},
            "unigram_entropy": data.manifest.counts["unigram_entropy"],
            "evaluations": position.evaluations,
        }
        folder.finish(results)
    return results


def _train(settings: PretrainSettings, hardware: Hardware, data: Prepared, data_sha256: str) -> TrainState:
    made_with = data.manifest.settings
    start = starting_model(
        settings, settings.init_checkpoint, made_with["do_lower_case"], made_with["max_seq_length"]
    )
    moments_from = _earlier_phase(start, data, settings) if settings.keep_optimizer else None
    start = _fit_to_records(start, data, settings)
    with hardware.building(settings.random_seed):
        task = PretrainingObjective(start, data, settings)
    source = settings.init_checkpoint or settings.model or "base"
    load_weights(task.network, start.weights, source)
    report_loading(task.network, start.weights, source)

    recipe = Recipe(
        "Pre-training",
        Lamb,
        Schedule(settings.learning_rate, settings.num_train_steps, settings.warmup_proportion, power=0.5),
        evaluate_every=settings.save_checkpoints_steps,
        fast_path=settings.fast_path,
        moments_from=moments_from,
    )
    if not data.manifest.held_out_shards:
        log.warning("%s has no held-out shards, so nothing will be evaluated", data.folder)
    return train(task, recipe, settings, hardware, data_sha256)


def _check_records(data: Prepared, settings: PretrainSettings) -> None:
    made_with = data.manifest.settings
    if settings.max_seq_length not in (None, made_with["max_seq_length"]):
        raise InputError(
            f"{data.folder} holds records of length {made_with['max_seq_length']}, "
            f"but --max_seq_length is {settings.max_seq_length}"
        )
    if settings.masks == "stored" and (changes := differences(made_with, settings.masking_flags())):
        raise InputError(f"{data.folder} stores other masks ({'; '.join(changes)}); pass --masks=fresh")


def _fingerprint(data: Prepared) -> str:
    """The same for the same records, wherever they and their corpus lie."""
    manifest = data.manifest
    identity = [
        manifest.settings,
        list(manifest.inputs.values()),
        manifest.vocabulary_sha256,
        manifest.train_shards,
    ]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


def _earlier_phase(start: StoredModel, data: Prepared, settings: PretrainSettings) -> Path:
    earlier = RunFolder(Path(settings.init_checkpoint or ""))
    if not earlier.checkpoints.is_dir() or start.fine_tuned:
        raise InputError(f"--keep_optimizer: {earlier.path} is not the output_dir of a pre-training run")
    if start.mlm_vocabulary not in (None, data.vocabulary):
        raise InputError(
            f"--keep_optimizer: {data.folder} has another MLM vocabulary than {earlier.path}. Prepare it "
            f"with --mlm_vocab_file={earlier.model / 'mlm_vocab.txt'}, or pass --nokeep_optimizer"
        )
    return earlier.checkpoints


def _fit_to_records(model: StoredModel, data: Prepared, settings: PretrainSettings) -> StoredModel:
    wordpieces = data.vocabulary if data.manifest.wordpieces else None
    if not settings.init_checkpoint:
        config = dataclasses.replace(
            model.config, wordpiece_vocab_size=len(wordpieces) if wordpieces else None
        )
        return dataclasses.replace(model, config=config, wordpieces=wordpieces)
    if model.wordpieces != wordpieces:
        how = "with its vocab.txt as --vocab_file" if model.wordpieces else "without --vocab_file"
        raise InputError(
            f"{settings.init_checkpoint} cannot read the records in {data.folder}; prepare them {how}"
        )
    if model.mlm_vocabulary in (None, data.vocabulary):
        return model
    model, kept = for_vocabulary(model, data.vocabulary)
    log.info(
        "New MLM vocabulary: %s of its %s words keep their rows", f"{kept:,}", f"{len(data.vocabulary):,}"
    )
    return model
