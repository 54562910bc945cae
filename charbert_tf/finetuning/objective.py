"""Adapts any kind of task to the training loop."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Examples, Layout
from charbert_tf.batching.word_cache import FrozenFeatures
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import weights_of
from charbert_tf.data.examples import Example, Splits
from charbert_tf.finetuning.noise import with_noise
from charbert_tf.tasks.loading import task_class_of
from charbert_tf.text.misspellings import PAPER_NOISE, Misspeller
from charbert_tf.training.objective import Batch, Metrics

_MAX_NOISY_COPIES = 5  # of the training set. All are kept in memory, and later epochs reuse them.
_CHARACTERS_AT_ONCE = 4_000_000
_MAX_PADDED_BATCH = 4096


class FineTuningObjective:
    drawn_spec = tf.TensorSpec([None], tf.int64)

    def __init__(
        self,
        start: StoredModel,
        data: Splits,
        *,
        batch_size: int,
        seed: int,
        eval_batch_size: int = 32,
        misspelling_prob: float = 0.0,
        misspeller: Misspeller = PAPER_NOISE,
        num_epochs: float = 1.0,
    ) -> None:
        assert start.fine_tuned is not None
        seen = start.seen_misspellings | (misspeller.pairs if misspelling_prob else frozenset())
        self._start, self._data = dataclasses.replace(start, seen_misspellings=seen), data
        self._batch_size, self._seed, self._eval_batch_size = batch_size, seed, eval_batch_size
        self.task = task_class_of(start.fine_tuned, "")(start)
        self.network, self.max_seq_length = self.task.network, self.task.max_seq_length
        num_copies = min(_MAX_NOISY_COPIES, math.ceil(num_epochs)) if misspelling_prob else 1
        copies = [  # a row is an example, or a window of one
            self._features(with_noise(data.train, misspelling_prob, f"{seed} {copy}", misspeller))
            for copy in range(num_copies)
        ]
        self._rows = _concatenated(copies)
        self.task.initialize_head(self._rows)
        self.longest_example = max(self.max_seq_length, int(self._rows["tokens"].bounding_shape(1)))
        self._copy_sizes = [int(copy["tokens"].nrows()) for copy in copies]
        if batch_size > _MAX_PADDED_BATCH:  # a batch is padded to its size
            self._batch_size = batch_size = min(batch_size, max(_MAX_PADDED_BATCH, *self._copy_sizes))
        self.batch_size, self.steps_per_epoch = batch_size, math.ceil(max(self._copy_sizes) / batch_size)
        self._dev_items = self.task.items(start.fine_tuned.task, data.dev)
        self._frozen: FrozenFeatures | None = None

    def _features(self, examples: Sequence[Example]) -> Examples:
        """Tokenising takes much memory, also for the text that truncation then drops."""
        pieces = max(1, sum(example.num_characters for example in examples) // _CHARACTERS_AT_ONCE)
        size = math.ceil(len(examples) / pieces)
        return _concatenated(
            [self.task.features(examples[at : at + size]) for at in range(0, len(examples), size)]
        )

    def freeze_features(self) -> None:
        """For a run that trains no part of the CNN but its projection. The weights must be loaded."""
        self._frozen = FrozenFeatures.of(self.network.backbone, self._rows["tokens"].values)

    def draw(self, first_step: int) -> Iterator[np.ndarray]:
        """Indices of rows. An epoch's last batch is padded with -1."""
        first_epoch, skip = divmod(first_step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            copy = epoch % len(self._copy_sizes)
            order = np.random.RandomState([self._seed, epoch]).permutation(self._copy_sizes[copy])
            padding = self.steps_per_epoch * self._batch_size - len(order)
            order = np.pad(order + sum(self._copy_sizes[:copy]), (0, padding), constant_values=-1)
            yield from order.reshape(self.steps_per_epoch, -1)[skip:]
            skip = 0

    def examples(self, drawn: tf.Tensor, step: tf.Tensor) -> Examples:
        rows = {name: tf.gather(values, tf.maximum(drawn, 0)) for name, values in self._rows.items()}
        is_real = tf.cast(drawn >= 0, tf.float32)
        return rows | {
            "weights": is_real / tf.maximum(tf.reduce_sum(is_real * self.task.label_counts(rows)), 1)
        }

    def batch(self, examples: Examples, layout: Layout) -> Batch:
        inputs, targets = self.task.train_batch(examples, layout, self._frozen)
        words = tf.size(examples["tokens"].values)
        return {"inputs": inputs, "words": words, "targets": targets, "weights": examples["weights"]}

    def loss(self, batch: Batch, outputs: tf.Tensor) -> Metrics:
        losses = self.task.losses(batch["targets"], self.task.row_logits(batch["targets"], outputs))
        return {"loss": tf.reduce_sum(losses * batch["weights"])}

    def evaluate(self) -> dict[str, float]:
        if not (dev := self._data.dev):
            return {}
        predictions = self.task.item_predictions(dev, self.task.predict_all(dev, self._eval_batch_size))
        head, predictions = self.task.calibrated(self._dev_items, predictions)
        self._start = dataclasses.replace(self._start, fine_tuned=head)  # stored with these weights
        scores = self.task.evaluate(self._dev_items, predictions, self._data.missed.get("dev", ()))
        return {name: value for name, value in scores.items() if isinstance(value, float)}

    def stored(self) -> StoredModel:
        return dataclasses.replace(self._start, weights=weights_of(self.network), mlm_vocabulary=None)


def _concatenated(parts: Sequence[Examples]) -> Examples:
    return {name: tf.concat([part[name] for part in parts], 0) for name in parts[0]}
