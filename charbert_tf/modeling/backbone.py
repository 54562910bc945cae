"""What every encoder family shares: the word embedder, the inputs and the outputs."""

import abc
import dataclasses
from typing import Any, Self

import keras
from keras import ops

from charbert_tf.modeling.character_cnn import CharacterCNN
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.layers import Tensor, embedding


class BaseBackbone(keras.Model, abc.ABC):
    """An encoder over a character CNN, or over a wordpiece table if the config has one.

    Call it on `input_ids`, or on a dict of int32 tensors:

    input_ids       [rows, width, 50] character ids, padded with zeros, or [rows, width] wordpiece ids
    segment_ids     [rows, width] 0 in the first text and 1 in the second; by default 0

    A packed batch (batching/batches.py) adds:

    word_table      groups of distinct words, [words, characters]; `input_ids` [rows, width] then index it
    word_vectors    [words, hidden] instead of `word_table`, if the CNN's outputs are cached
    word_features   [words, features] instead of `word_table`, if the inputs of its projection are cached
    example_ids     [rows, width] a token attends only to tokens with the same id; 0 is padding
    position_ids    [rows, width]
    output_columns  [rows, outputs] the only columns for which the last layer is computed
    cls_indices     [examples] the index of each [CLS] in `sequence_output`, flattened over its rows

    `hidden_states` also takes `added_embeddings` [rows, width, hidden], in units of each token's own RMS.

    It returns `sequence_output` [rows, width or outputs, hidden] and `pooled_output` [examples, hidden].
    """

    pooler: keras.Layer  # the vector of [CLS] -> the vector of the whole text

    def __init__(self, config: ModelConfig, name: str = "backbone", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.config = config
        self.embedder = (
            CharacterCNN(config, name="character_cnn")
            if config.wordpiece_vocab_size is None
            else embedding(config, config.wordpiece_vocab_size, "wordpieces")
        )
        self.recomputes_activations = False  # gradient checkpointing, in our own training loop only

    @abc.abstractmethod
    def encode(
        self, embedded: Tensor, example_ids: Tensor, inputs: dict[str, Tensor], training: bool
    ) -> list[Tensor]:
        """Token embeddings [rows, width, hidden] -> the input of the first layer, then each one's output."""

    def call(self, inputs: Tensor | dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        inputs = inputs if isinstance(inputs, dict) else {"input_ids": inputs}
        sequence = self.hidden_states(inputs, training)[-1]
        cls = gather_tokens(sequence, inputs["cls_indices"]) if "cls_indices" in inputs else sequence[:, 0]
        return {"sequence_output": sequence, "pooled_output": self.pooler(cls)}

    def hidden_states(self, inputs: dict[str, Tensor], training: bool = False) -> list[Tensor]:
        """The embeddings, then each layer's output: [rows, width, hidden]."""
        example_ids = (
            inputs["example_ids"] if "example_ids" in inputs else self._is_token(inputs["input_ids"])
        )
        embedded = self._embed_tokens(inputs)
        if "added_embeddings" in inputs:
            # A graft's word vectors are some 25 times as large as its BERT's, so these are relative to them.
            size = ops.sqrt(ops.mean(ops.square(ops.cast(embedded, "float32")), axis=2, keepdims=True))
            embedded += inputs["added_embeddings"] * ops.cast(ops.stop_gradient(size), embedded.dtype)
        return self.encode(embedded, example_ids, inputs, training)

    def _is_token(self, input_ids: Tensor) -> Tensor:
        if self.config.reads_characters:
            return ops.not_equal(input_ids[:, :, 0], 0)
        return ops.not_equal(input_ids, self.config.pad_token_id)

    def _embed_tokens(self, inputs: dict[str, Tensor]) -> Tensor:
        input_ids = inputs["input_ids"]
        if not self.config.reads_characters:
            return self.embedder(input_ids)
        if "word_vectors" in inputs:
            return ops.take(ops.cast(inputs["word_vectors"], self.compute_dtype), input_ids, axis=0)
        if "word_features" in inputs:
            return ops.take(self.embedder.projection(inputs["word_features"]), input_ids, axis=0)
        if "word_table" in inputs:
            return ops.take(self.embedder(inputs["word_table"]), input_ids, axis=0)
        rows, width, characters = ops.shape(input_ids)
        vectors = self.embedder([ops.reshape(input_ids, (-1, characters))])
        return ops.reshape(vectors, (rows, width, self.config.hidden_size))

    def get_config(self) -> dict[str, Any]:
        return {"config": dataclasses.asdict(self.config), "name": self.name, "trainable": self.trainable}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "config": ModelConfig(**config["config"])})


def gather_tokens(sequence: Tensor, indices: Tensor) -> Tensor:
    """The vectors of `sequence` [rows, columns, hidden] at `indices` into its flattened rows and columns."""
    return ops.take(ops.reshape(sequence, (-1, sequence.shape[-1])), indices, axis=0)


def unpack(sequence: Tensor, cls_indices: Tensor) -> Tensor:
    """Packed rows [rows, width, size] -> [examples, width, size], each example starting at its [CLS]."""
    rows, width, _ = ops.shape(sequence)
    indices = cls_indices[:, None] + ops.arange(width, dtype="int32")
    return gather_tokens(sequence, ops.minimum(indices, rows * width - 1))
