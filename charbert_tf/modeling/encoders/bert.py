"""One layer of BERT's encoder."""

from typing import Any

import keras
from keras import ops

from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.layers import Tensor, dense, layer_norm, take_from_rows


class TransformerLayer(keras.Layer):
    def __init__(self, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.query = dense(config, config.hidden_size, "query")
        self.key = dense(config, config.hidden_size, "key")
        self.value = dense(config, config.hidden_size, "value")
        self.attention_dropout = keras.layers.Dropout(config.attention_probs_dropout_prob)
        self.attention_output = dense(config, config.hidden_size, "attention_output")
        self.attention_norm = layer_norm(config, "attention_norm")
        self.intermediate = dense(config, config.intermediate_size, "intermediate", config.hidden_act)
        self.feed_forward_output = dense(config, config.hidden_size, "feed_forward_output")
        self.feed_forward_norm = layer_norm(config, "feed_forward_norm")
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob)

    def build(self, input_shape: Any = None) -> None:
        attention = (self.query, self.key, self.value, self.attention_output, self.attention_norm)
        for layer in (*attention, self.intermediate, self.feed_forward_norm):
            layer.build((None, self.config.hidden_size))
        self.feed_forward_output.build((None, self.config.intermediate_size))

    def call(
        self,
        states: Tensor,
        attention_bias: Tensor,
        read_columns: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        """Transforms `states` [rows, width, hidden], given `attention_bias` [rows, width, width].

        With `read_columns` [rows, reads], only those places are computed: [rows, reads, hidden].
        """
        rows, size = ops.shape(states)[0], self.config.hidden_size
        asking = states
        if read_columns is not None:
            asking = take_from_rows(states, read_columns)
            attention_bias = take_from_rows(attention_bias, read_columns)

        # Dense layers get matrices: on a third axis, a kernel's gradient is made once a row and summed.
        states, asking = ops.reshape(states, (-1, size)), ops.reshape(asking, (-1, size))
        attended = self.attention_output(self._attend(asking, states, attention_bias, training))
        hidden = self.attention_norm(asking + self.dropout(attended, training=training))
        transformed = self.feed_forward_output(self.intermediate(hidden))
        hidden = self.feed_forward_norm(hidden + self.dropout(transformed, training=training))
        return ops.reshape(hidden, (rows, ops.shape(attention_bias)[1], size))

    def _attend(self, asking: Tensor, states: Tensor, bias: Tensor, training: bool) -> Tensor:
        rows, reads, width = ops.shape(bias)
        heads = self.config.num_attention_heads
        head_size = self.config.hidden_size // heads

        def by_head(vectors: Tensor, length: Any) -> Tensor:  # -> [rows, heads, length, head size]
            return ops.transpose(ops.reshape(vectors, (rows, length, heads, head_size)), (0, 2, 1, 3))

        queries = by_head(self.query(asking) * head_size**-0.5, reads)
        keys, values = by_head(self.key(states), width), by_head(self.value(states), width)
        scores = ops.einsum("rhqd,rhkd->rhqk", queries, keys) + bias[:, None]  # [rows, heads, reads, width]
        weights = self.attention_dropout(ops.softmax(scores), training=training)
        attended = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))
        return ops.reshape(attended, (-1, self.config.hidden_size))
