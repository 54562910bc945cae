"""A list of tokens as a TensorFlow look-up, both ways."""

from collections.abc import Sequence

import tensorflow as tf

UNKNOWN = -1


class Vocabulary(tf.Module):
    def __init__(self, entries: Sequence[str]) -> None:
        super().__init__()
        self.size = len(entries)
        self.tokens = tf.constant(list(entries))  # [size]
        ids = {token: id_ for id_, token in enumerate(entries)}
        contents = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int32)
        self._table = tf.lookup.StaticHashTable(contents, UNKNOWN)

    def ids(self, tokens: tf.Tensor | tf.RaggedTensor) -> tf.Tensor | tf.RaggedTensor:
        return tf.ragged.map_flat_values(self._table.lookup, tokens)
