"""What the training loop trains. Pre-training, fine-tuning and grafting each implement it."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import keras
import tensorflow as tf

from charbert_tf.batching.batches import Examples, Layout
from charbert_tf.checkpoints.folder import StoredModel

Batch: TypeAlias = dict[str, Any]  # "inputs" for the network, "words" (a count), and what the loss needs
Metrics: TypeAlias = dict[str, tf.Tensor]


class Objective(Protocol):
    """An update's data goes `draw` -> `examples` -> (split into micro-batches) -> `batch` -> `loss`."""

    network: keras.Layer
    max_seq_length: int
    drawn_spec: Any  # the tf.TensorSpecs of one draw

    def draw(self, first_step: int) -> Iterator[Any]:
        """In Python: the records or indices of each update. They depend only on the seed and the step."""

    def examples(self, drawn: Any, step: tf.Tensor) -> Examples:
        """In tf.data: the examples of a whole update, weighted so that its micro-batches' losses add up."""

    def batch(self, examples: Examples, layout: Layout) -> Batch:
        """In tf.data: one micro-batch."""

    def loss(self, batch: Batch, outputs: Any) -> Metrics:
        """This micro-batch's share of "loss", and of any other metric to log."""

    def evaluate(self) -> dict[str, float]:
        """Metrics on held-out data, if there is any. It is called in the strategy's scope."""

    def stored(self) -> StoredModel:
        """The model with its current weights."""
