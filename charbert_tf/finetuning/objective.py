"""Any kind of head, as a task of the training loop."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Layout
from charbert_tf.batching.sequences import Sequences
from charbert_tf.batching.word_cache import FrozenWords
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import weights_of
from charbert_tf.data.examples import Splits
from charbert_tf.finetuning.noise import with_noise
from charbert_tf.settings.training import FinetuneSettings
from charbert_tf.tasks.kinds import kind_of
from charbert_tf.training.objective import Batch, Examples

_MOST_SPELLINGS = 5  # of the training set, which are all in memory; later epochs go through them again


class FineTuningObjective:
    drawn_spec = tf.TensorSpec([None], tf.int64)

    def __init__(self, start: StoredModel, data: Splits, settings: FinetuneSettings) -> None:
        self._start, self._data, self._settings = start, data, settings
        self.predictor = kind_of(settings.task)(start)
        self.network, self.max_seq_length = self.predictor.network, self.predictor.max_seq_length
        self.network.backbone.recomputes_activations = settings.recompute_activations
        spellings = (
            min(_MOST_SPELLINGS, math.ceil(settings.num_train_epochs)) if settings.misspelling_prob else 1
        )
        copies = [  # a row is an example, or a window of one
            self.predictor.features(
                with_noise(data.train, settings.misspelling_prob, f"{settings.random_seed} {copy}")
            )
            for copy in range(spellings)
        ]
        self._rows = {name: tf.concat([copy[name] for copy in copies], 0) for name in copies[0]}
        self._copy_sizes = [int(copy["tokens"].nrows()) for copy in copies]
        self.steps_an_epoch = math.ceil(max(self._copy_sizes) / settings.train_batch_size)
        self._frozen: FrozenWords | None = None

    def freeze_features(self) -> None:
        """For a run that trains no part of the CNN but its projection. The weights must be loaded."""
        self._frozen = FrozenWords.of(self.network.backbone, self._rows["tokens"].values)

    def draw(self, first_step: int) -> Iterator[np.ndarray]:
        """Indices of rows; -1 fills an epoch's last batch."""
        first_epoch, skip = divmod(first_step, self.steps_an_epoch)
        for epoch in itertools.count(first_epoch):
            copy = epoch % len(self._copy_sizes)
            order = np.random.RandomState([self._settings.random_seed, epoch]).permutation(
                self._copy_sizes[copy]
            )
            spare = self.steps_an_epoch * self._settings.train_batch_size - len(order)
            order = np.pad(order + sum(self._copy_sizes[:copy]), (0, spare), constant_values=-1)
            yield from order.reshape(self.steps_an_epoch, -1)[skip:]
            skip = 0

    def examples(self, drawn: tf.Tensor, step: tf.Tensor) -> Examples:
        rows = {name: tf.gather(values, tf.maximum(drawn, 0)) for name, values in self._rows.items()}
        real, labels = tf.cast(drawn >= 0, tf.float32), rows["labels"]
        has_many = isinstance(labels, tf.RaggedTensor)
        num_labels = tf.reduce_sum(tf.cast(labels >= 0, tf.float32), axis=1) if has_many else 1.0
        return rows | {"weights": real / tf.maximum(tf.reduce_sum(real * num_labels), 1)}

    def batch(self, examples: Examples, layout: Layout) -> Batch:
        sequences = Sequences(examples["tokens"], examples["segment_ids"])
        inputs = self.predictor.inputs(sequences, layout, self.predictor.reads_every_token, self._frozen)
        labels = examples["labels"]
        if isinstance(labels, tf.RaggedTensor):
            labels = labels.to_tensor(-1, shape=tf.stack([-1, tf.shape(inputs["example_ids"])[1]]))
        return {
            "inputs": inputs,
            "words": tf.size(sequences.tokens.values),
            "lengths": sequences.tokens.row_lengths(),
            "labels": labels,
            "weights": examples["weights"],
        }

    def loss(self, batch: Batch, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        each = self.predictor.losses(batch["labels"], outputs, batch["lengths"])
        return {"loss": tf.reduce_sum(each * batch["weights"])}

    def evaluate(self) -> dict[str, float]:
        if not (dev := self._data.dev):
            return {}
        predictions = self.predictor.predict_all(dev, self._settings.eval_batch_size)
        scores = self.predictor.score(dev, predictions, self._data.missed.get("dev", ()))
        return {name: value for name, value in scores.items() if isinstance(value, float)}

    def stored(self) -> StoredModel:
        return dataclasses.replace(self._start, weights=weights_of(self.network), mlm_vocabulary=None)
