"""Counts the floating-point operations of a batch, and measures this machine's matrix product rate."""

import math
from typing import Any

import keras
import tensorflow as tf

from benchmarks.measuring import seconds
from charbert_tf.modeling.config import ModelConfig

_OPERATIONS_IN_TRAINING = 6  # a multiply and an add, forward and for each of two gradients
_MATMUL_SHAPE = (4096, 768, 3072)  # a base-size feed-forward layer on 32 x 128 words
_MATMULS_PER_TRIAL = 4


def training_operations(network: keras.Layer, inputs: dict[str, Any]) -> float:
    """The operations in a model's matrix products and convolutions, padding included."""
    config = network.backbone.config
    hidden, (rows, width, *_) = config.hidden_size, inputs["input_ids"].shape
    products = _cnn_products(config, inputs) if config.reads_characters else 0
    outputs = inputs["output_columns"].shape[1] if "output_columns" in inputs else width
    layers = config.num_hidden_layers
    queries = rows * (width * (layers - 1) + outputs)
    products += rows * width * layers * 2 * hidden**2  # keys and values
    products += queries * 2 * hidden * (hidden + width + config.intermediate_size)
    if "masked_indices" in inputs:
        sample, head = inputs.get("sample"), network.masked_word_head
        scored = len(sample["candidate_ids"]) if sample else head.vocabulary_size
        products += len(inputs["masked_indices"]) * hidden * (hidden + scored)
    return float(_OPERATIONS_IN_TRAINING * products)


def _cnn_products(config: ModelConfig, inputs: dict[str, Any]) -> int:
    rows, width, *spelling = inputs["input_ids"].shape  # only the plain path runs the CNN per position
    groups = [(rows * width, *spelling)] if spelling else [group.shape for group in inputs["word_table"]]
    products, features = 0, sum(count for _, count in config.cnn_filters)
    for words, characters in groups:
        windows = sum((characters - width + 1) * width * count for width, count in config.cnn_filters)
        products += words * windows * config.character_embeddings_dim
        products += words * features * (2 * features * config.num_highway_layers + config.hidden_size)
    return products


def matmul_rate(precision: str) -> float:
    """Operations per second in the fastest trial: a slow one would overstate our efficiency."""
    rows, inner, columns = _MATMUL_SHAPE
    left, right = (tf.cast(tf.random.normal(shape), precision) for shape in ((rows, inner), (inner, columns)))

    def trial() -> None:
        for _ in range(_MATMULS_PER_TRIAL):
            product = tf.matmul(left, right)
        float(product[0, 0])  # waits for a GPU

    trial()
    return 2 * math.prod(_MATMUL_SHAPE) * _MATMULS_PER_TRIAL / min(seconds(trial) for _ in range(5))
