"""Keras layers set up as BERT has them."""

from typing import Any, TypeAlias

import keras
from keras import ops

from charbert_tf.modeling.config import ModelConfig

Tensor: TypeAlias = Any  # of whichever Keras backend is in use


def initializer(config: ModelConfig) -> keras.Initializer:
    return keras.initializers.TruncatedNormal(stddev=config.initializer_range)


def dense(config: ModelConfig, units: int, name: str, activation: str | None = None) -> keras.Layer:
    return keras.layers.Dense(units, activation, kernel_initializer=initializer(config), name=name)


def embedding(config: ModelConfig, rows: int, name: str) -> keras.Layer:
    return keras.layers.Embedding(rows, config.hidden_size, initializer(config), name=name)


def layer_norm(config: ModelConfig, name: str) -> keras.Layer:
    return keras.layers.LayerNormalization(epsilon=config.layer_norm_eps, name=name)


def take_from_rows(values: Tensor, columns: Tensor) -> Tensor:
    """Picks `columns` [rows, reads] from each row of `values` [rows, width, size]: [rows, reads, size]."""
    rows, width, size = ops.shape(values)
    row_starts = ops.arange(rows, dtype="int32")[:, None] * width
    return ops.take(ops.reshape(values, (-1, size)), row_starts + columns, axis=0)
