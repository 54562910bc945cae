"""Times our own training, through the feed and the updater that a real run uses."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks import models
from benchmarks.arithmetic import matmul_rate, training_operations
from benchmarks.measuring import Timing, pretraining_timing, seconds, take_turns
from benchmarks.work import DdiWork, PretrainingWork
from charbert_tf.batching.batches import Layout
from charbert_tf.data.examples import Example, Splits
from charbert_tf.finetuning.objective import FineTuningObjective
from charbert_tf.pretraining.objective import PretrainingObjective
from charbert_tf.pretraining.records import Prepared, open_prepared
from charbert_tf.settings.task_table import TASKS
from charbert_tf.settings.training import FinetuneSettings, PretrainSettings
from charbert_tf.training.devices import Hardware, find_hardware
from charbert_tf.training.input_pipeline import InputPipeline
from charbert_tf.training.objective import Objective
from charbert_tf.training.optimizers import AdamW, Lamb
from charbert_tf.training.train_step import TrainStep

_PAPERS_VOCABULARY = 100_000
_RATE = 1e-5
_BATCHES_FED = 50


def pretrain(work: PretrainingWork, contestant: str) -> Timing:
    is_wordpiece = contestant == "wordpiece"
    settings = PretrainSettings(
        input_file="",
        output_dir="",
        train_batch_size=work.examples,
        random_seed=work.random_seed,
        num_devices=1,
    )
    if contestant == "plain":
        settings = dataclasses.replace(settings, num_sampled_words=0)
    data = open_prepared(work.records / ("wordpiece" if is_wordpiece else "ours"))
    hardware = find_hardware(settings)
    with hardware.building(0):
        task = PretrainingObjective(
            models.encoder(work, contestant), data if is_wordpiece else _widened(data), settings
        )
    updater, turns = TrainStep(task, Lamb(), hardware, 1, 0), len(work.words)
    iterator = _feed(task, hardware, contestant, turns)
    # The gradients are summed, as they are on the way to a real update.
    sums = [tf.Variable(tf.zeros(weight.shape)) for weight in task.network.trainable_variables]

    @tf.function
    def micro_batch(step: tf.Tensor) -> tf.Tensor:
        gradients, figures = updater.accumulate(iterator, step)
        with tf.control_dependencies([s.assign_add(g) for s, g in zip(sums, gradients, strict=True)]):
            return tf.identity(figures["words"])

    @tf.function
    def update() -> tf.Tensor:
        return updater.apply([total.read_value() for total in sums], {}, tf.constant(_RATE))["gradient_norm"]

    share = work.words_a_piece if is_wordpiece else 1
    timing = pretraining_timing(
        lambda turn: share * float(micro_batch(tf.constant(turn, tf.int64))),
        lambda: float(update()),
        turns,
        work.update_seconds.get(contestant),
    )
    if contestant == "ours":
        timing.figures["input s"] = _input_seconds(_feed(task, hardware, contestant, _BATCHES_FED))
    return _with_efficiency(timing, task, hardware, contestant)


def finetune(work: DdiWork, contestant: str) -> Timing:
    size, turns = len(work.texts[0]), len(work.texts)
    settings = FinetuneSettings(task="ddi", train_batch_size=size, num_devices=1)
    examples = [
        Example("", text, label)
        for texts, labels in zip(work.texts, work.targets, strict=True)
        for text, label in zip(texts, labels, strict=True)
    ]
    in_words = min(TASKS["ddi"].max_seq_length, work.config["max_position_embeddings"])
    length = work.longest if contestant == "wordpiece" else in_words
    hardware = find_hardware(settings)
    with hardware.building(0):
        task = _InOrder(models.classifier(work, contestant, length), Splits(examples, [], []), settings)
    updater, iterator = TrainStep(task, AdamW(), hardware, 1, 0), _feed(task, hardware, contestant, turns)
    timing = take_turns(lambda step: float(updater(iterator, step, _RATE)["loss"]), range(turns), work.words)
    return _with_efficiency(timing, task, hardware, contestant)


class _InOrder(FineTuningObjective):
    """The examples are shuffled already, and alike for every contestant."""

    def draw(self, first_step: int) -> Iterator[np.ndarray]:
        return iter(np.arange(self._copy_sizes[0]).reshape(self.steps_an_epoch, -1))


def _widened(data: Prepared) -> Prepared:
    """The corpus has too few distinct words for the paper's output layer. No word has a space in it."""
    more = max(0, _PAPERS_VOCABULARY - len(data.vocabulary))
    vocabulary = (*data.vocabulary, *(f"w {number}" for number in range(more)))
    return dataclasses.replace(data, vocabulary=vocabulary, frequencies=data.frequencies + [0] * more)


def _feed(task: Objective, hardware: Hardware, contestant: str, turns: int) -> Any:
    layout = Layout(contestant != "plain", task.max_seq_length if hardware.xla else None)
    return InputPipeline(task, hardware.strategy, 1, layout, range(turns)).iterator


def _input_seconds(iterator: Any) -> float:
    """What the input pipeline alone takes for a micro-batch, with its first reading of shards."""
    return seconds(list, iterator) / _BATCHES_FED


def _with_efficiency(timing: Timing, task: Objective, hardware: Hardware, contestant: str) -> Timing:
    """The same batches are made again, to be counted."""
    if contestant != "wordpiece":
        _, *batches = _feed(task, hardware, contestant, len(timing.turns) + 1)
        counted = np.array([training_operations(task.network, batch["inputs"]) / 1e9 for batch in batches])
        words, spent = np.transpose(timing.turns)
        timing.figures["GFLOP a word"] = float(np.median(counted / words))
        timing.figures["GFLOP/s"] = float(np.median(counted / spent))
    if contestant == "ours":
        timing.figures["matmul GFLOP/s"] = matmul_rate(hardware.precision) / 1e9
    return timing
