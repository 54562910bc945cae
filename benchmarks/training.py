"""Times our own training, with the input pipeline and the train step that a real run uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks import models
from benchmarks.arithmetic import matmul_rate, training_operations
from benchmarks.measuring import Timing, pretraining_timing, seconds, time_trials
from benchmarks.workloads import DdiWorkload, PretrainingWorkload
from charbert_tf.data.examples import Example, Splits
from charbert_tf.doctor.trial import with_papers_vocabulary
from charbert_tf.finetuning.objective import FineTuningObjective
from charbert_tf.pretraining.objective import PretrainingObjective
from charbert_tf.pretraining.records import open_prepared
from charbert_tf.settings.data import MaskingSettings
from charbert_tf.settings.training import PretrainSettings
from charbert_tf.tasks.table import TASKS
from charbert_tf.training.devices import Hardware, find_hardware
from charbert_tf.training.input_pipeline import InputPipeline
from charbert_tf.training.objective import Objective
from charbert_tf.training.optimizers import AdamW, Lamb
from charbert_tf.training.train_step import TrainStep

_RATE = 1e-5
_BATCHES_FED = 50


def pretrain(workload: PretrainingWorkload, system: str) -> Timing:
    is_wordpiece = system == "wordpiece"
    data = open_prepared(workload.records / ("wordpiece" if is_wordpiece else "ours"))
    made_with, hardware = data.manifest.settings, find_hardware(num_devices=1)
    with hardware.building(0):
        objective = PretrainingObjective(
            models.encoder(workload, system),
            data if is_wordpiece else with_papers_vocabulary(data),
            MaskingSettings().masking(made_with["max_seq_length"], made_with),
            batch_size=workload.examples,
            seed=workload.random_seed,
            num_sampled_words=0 if system == "plain" else PretrainSettings.num_sampled_words,
        )
    train_step, trials = TrainStep(objective, Lamb(), hardware, 1, 0), len(workload.words)
    iterator = _iterator(objective, hardware, system, trials)
    # The gradients are summed, as they are on the way to a real update.
    sums = [tf.Variable(tf.zeros(weight.shape)) for weight in objective.network.trainable_variables]

    @tf.function
    def micro_batch(step: tf.Tensor) -> tf.Tensor:
        gradients, metrics = train_step.accumulate(iterator, step)
        with tf.control_dependencies([s.assign_add(g) for s, g in zip(sums, gradients, strict=True)]):
            return tf.identity(metrics["words"])

    @tf.function
    def update() -> tf.Tensor:
        return train_step.apply([total.read_value() for total in sums], {}, tf.constant(_RATE))[
            "gradient_norm"
        ]

    share = workload.words_per_piece if is_wordpiece else 1
    timing = pretraining_timing(
        lambda trial: share * float(micro_batch(tf.constant(trial, tf.int64))),
        lambda: float(update()),
        trials,
        workload.update_seconds.get(system),
    )
    if system == "ours":
        timing.metrics["input s"] = _input_seconds(_iterator(objective, hardware, system, _BATCHES_FED))
    return _with_efficiency(timing, objective, hardware, system)


def finetune(workload: DdiWorkload, system: str) -> Timing:
    size, trials = len(workload.texts[0]), len(workload.texts)
    examples = [
        Example("", text, label)
        for texts, labels in zip(workload.texts, workload.targets, strict=True)
        for text, label in zip(texts, labels, strict=True)
    ]
    in_words = min(TASKS["ddi"].task_class.default_max_seq_length, workload.config["max_position_embeddings"])
    length = workload.longest if system == "wordpiece" else in_words
    hardware = find_hardware(num_devices=1)
    with hardware.building(0):
        objective = _InOrder(
            models.classifier(workload, system, length), Splits(examples, [], []), batch_size=size, seed=0
        )
    train_step, iterator = (
        TrainStep(objective, AdamW(), hardware, 1, 0),
        _iterator(objective, hardware, system, trials),
    )
    timing = time_trials(
        lambda step: float(train_step(iterator, step, _RATE)["loss"]), range(trials), workload.words
    )
    return _with_efficiency(timing, objective, hardware, system)


class _InOrder(FineTuningObjective):
    """The examples are shuffled already, and the same for every system."""

    def draw(self, first_step: int) -> Iterator[np.ndarray]:
        return iter(np.arange(self._copy_sizes[0]).reshape(self.steps_per_epoch, -1))


def _iterator(objective: Objective, hardware: Hardware, system: str, trials: int) -> Any:
    layout = hardware.layout(system != "plain", objective.max_seq_length)
    return InputPipeline(objective, hardware.strategy, 1, layout, range(trials)).iterator


def _input_seconds(iterator: Any) -> float:
    """The input pipeline's own time per micro-batch, including its first read of the shards."""
    return seconds(list, iterator) / _BATCHES_FED


def _with_efficiency(timing: Timing, objective: Objective, hardware: Hardware, system: str) -> Timing:
    """The same batches are made again, to be counted."""
    _, *batches = _iterator(objective, hardware, system, len(timing.trials) + 1)
    counted = np.array([training_operations(objective.network, batch["inputs"]) / 1e9 for batch in batches])
    words, spent = np.transpose(timing.trials)
    timing.metrics["GFLOP a word"] = float(np.median(counted / words))
    timing.metrics["GFLOP/s"] = float(np.median(counted / spent))
    if system == "ours":
        timing.metrics["matmul GFLOP/s"] = matmul_rate(hardware.precision) / 1e9
    return timing
