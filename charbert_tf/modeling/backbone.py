"""The encoder that every task shares: embeddings, transformer layers and the pooler."""

import dataclasses
from typing import Any

import keras
from keras import ops

from charbert_tf.modeling.character_cnn import CharacterCNN
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.encoders.bert import TransformerLayer
from charbert_tf.modeling.layers import Tensor, dense, embedding, layer_norm, recomputing

# Added to the score of a place that must not be seen. Its weight underflows to 0, and it fits in float16.
_HIDDEN_SCORE = -30_000.0


@keras.saving.register_keras_serializable(package="charbert_tf")
class Backbone(keras.Model):
    """CharacterBERT, or BERT if the config has wordpieces.

    Call it on `input_ids`, or on a dict of int32 tensors that holds them:

    input_ids      [rows, width, 50] character ids, or [rows, width] wordpiece ids; zeros pad a row
    segment_ids    [rows, width] 0 in the first text and 1 in the second; by default 0

    A packed batch (inputs/batches.py) adds:

    word_table     groups of distinct words, [words, characters]; `input_ids` [rows, width] then index it
    word_vectors   [words, hidden] in place of `word_table`, where the CNN has run already
    word_features  [words, features] likewise, where all but its projection has
    example_ids    [rows, width] a word sees only the words with its own id; 0 pads
    position_ids   [rows, width]
    read_columns   [rows, reads] the last layer is computed only here
    first_reads    [examples] where each [CLS] is in `sequence_output` with its rows laid end to end

    It returns `sequence_output` [rows, width or reads, hidden] and `pooled_output` [examples, hidden].
    """

    def __init__(self, config: ModelConfig, name: str = "backbone", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.config = config
        self.embedder = (
            CharacterCNN(config, name="character_cnn")
            if config.wordpiece_vocab_size is None
            else embedding(config, config.wordpiece_vocab_size, "wordpieces")
        )
        self.positions = embedding(config, config.max_position_embeddings, "positions")
        self.segments = embedding(config, config.type_vocab_size, "segments")
        self.embedding_norm = layer_norm(config, "embedding_norm")
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob)
        self.encoder = [TransformerLayer(config, name=f"layer_{i}") for i in range(config.num_hidden_layers)]
        self.pooler = dense(config, config.hidden_size, "pooler", "tanh")
        self.recomputes_activations = False  # for our own training loop; see `recomputing`
        self.build()

    def build(self, input_shape: Any = None) -> None:
        if self.built:
            return
        for layer in (self.embedder, self.positions, self.segments, *self.encoder):
            layer.build(None)
        self.embedding_norm.build((None, None, self.config.hidden_size))
        self.pooler.build((None, self.config.hidden_size))

    def call(self, inputs: Tensor | dict[str, Tensor], training: bool = False) -> dict[str, Tensor]:
        inputs = inputs if isinstance(inputs, dict) else {"input_ids": inputs}
        sequence = self.hidden_states(inputs, training)[-1]
        return {"sequence_output": sequence, "pooled_output": self.pool(sequence, inputs)}

    def hidden_states(self, inputs: dict[str, Tensor], training: bool = False) -> list[Tensor]:
        """The embeddings, then each layer's output: [rows, width, hidden]."""
        example_ids = inputs["example_ids"] if "example_ids" in inputs else self._is_word(inputs["input_ids"])
        sees = ops.equal(example_ids[:, :, None], example_ids[:, None, :])  # [rows, width, width]
        attention_bias = ops.cast(ops.where(sees, 0.0, _HIDDEN_SCORE), self.compute_dtype)

        zeros = ops.zeros_like(example_ids, dtype="int32")
        position_ids = inputs.get("position_ids", ops.arange(ops.shape(zeros)[1], dtype="int32")[None])
        embedded = (
            self._embed_words(inputs)
            + self.positions(position_ids)
            + self.segments(inputs.get("segment_ids", zeros))
        )
        states = [self.dropout(self.embedding_norm(embedded), training=training)]
        for layer in self.encoder:
            read_columns = inputs.get("read_columns") if layer is self.encoder[-1] else None
            apply = recomputing(layer) if training and self.recomputes_activations else layer
            states.append(apply(states[-1], attention_bias, read_columns, training=training))
        return states

    def pool(self, sequence: Tensor, inputs: dict[str, Tensor]) -> Tensor:
        if "first_reads" not in inputs:
            return self.pooler(sequence[:, 0])
        return self.pooler(take_reads(sequence, inputs["first_reads"]))

    def _is_word(self, input_ids: Tensor) -> Tensor:
        return ops.not_equal(input_ids[:, :, 0] if self.config.reads_characters else input_ids, 0)

    def _embed_words(self, inputs: dict[str, Tensor]) -> Tensor:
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
    def from_config(cls, config: dict[str, Any]) -> "Backbone":
        return cls(**{**config, "config": ModelConfig(**config["config"])})


def take_reads(sequence: Tensor, reads: Tensor) -> Tensor:
    """The vectors of `sequence` [rows, columns, hidden] at `reads`, which count on from row to row."""
    return ops.take(ops.reshape(sequence, (-1, sequence.shape[-1])), reads, axis=0)


def by_example(sequence: Tensor, first_reads: Tensor) -> Tensor:
    """Unpacks `sequence` [rows, width, size] to [examples, width, size], each example from its [CLS] on."""
    rows, width, _ = ops.shape(sequence)
    reads = first_reads[:, None] + ops.arange(width, dtype="int32")
    return take_reads(sequence, ops.minimum(reads, rows * width - 1))
