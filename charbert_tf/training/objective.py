"""What the training loop asks of a task."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import keras
import tensorflow as tf

from charbert_tf.batching.batches import Layout
from charbert_tf.checkpoints.folder import StoredModel

Examples: TypeAlias = dict[str, tf.Tensor | tf.RaggedTensor]  # each has a row an example
Batch: TypeAlias = dict[str, Any]  # "inputs" for the network, "words" (a count), and what the loss needs


class Objective(Protocol):
    """An update's data goes `draw` -> `examples` -> (split into micro-batches) -> `batch` -> `loss`."""

    network: keras.Layer
    max_seq_length: int
    drawn_spec: Any  # the tf.TensorSpecs of one draw

    def draw(self, first_step: int) -> Iterator[Any]:
        """In Python: the records or indices of each update. The step alone decides each."""

    def examples(self, drawn: Any, step: tf.Tensor) -> Examples:
        """In tf.data: the examples of a whole update, weighted so that the losses of its parts add up."""

    def batch(self, examples: Examples, layout: Layout) -> Batch:
        """In tf.data: one micro-batch."""

    def loss(self, batch: Batch, outputs: Any) -> dict[str, tf.Tensor]:
        """This micro-batch's share of "loss", and of any other figure worth logging."""

    def evaluate(self) -> dict[str, float]:
        """Figures on data that is not trained on, if there is any. It is called in the strategy's scope."""

    def stored(self) -> StoredModel:
        """The model as it is now."""
