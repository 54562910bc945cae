"""Remembers the character CNN's vectors from one batch to the next, for inference."""

import tensorflow as tf

from charbert_tf.inputs.word_table import word_table
from charbert_tf.modeling.backbone import Backbone

_MOST_VALUES = 2**25  # 128 MB: 43,690 words at base size


class WordCache:
    """Emptied when it is full, and when the CNN's weights have changed by any means."""

    input_name = "word_vectors"

    def __init__(self, backbone: Backbone) -> None:
        self._cnn, self._config = backbone.embedder, backbone.config
        self._most_words = _MOST_VALUES // self._config.hidden_size
        absent = tf.fill([self._config.hidden_size], float("nan"))
        self._table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, absent, checkpoint=False)

    def __call__(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The vectors [distinct words, hidden], and where each of `words` is among them."""
        distinct, index = tf.unique(words)
        # A key begins with the weights' fingerprint, so no thread can ever read a vector of other weights.
        version = self._fingerprint()
        is_stale = tf.math.is_nan(self._table.lookup(version[None])[0, 0])
        is_full = self.size() + tf.size(distinct, tf.int64) > self._most_words
        tf.cond(is_stale | is_full, lambda: self._start_again(version), lambda: None)

        vectors = tf.ensure_shape(self._table.lookup(version + distinct), [None, self._config.hidden_size])
        absent = tf.where(tf.math.is_nan(vectors[:, 0]))  # [new words, 1]
        new_words = tf.gather_nd(distinct, absent)

        def completed() -> tf.Tensor:
            groups, places = word_table(new_words, self._config.widest_filter)
            new = tf.cast(tf.gather(self._cnn(groups), places), tf.float32)
            self._table.insert((version + new_words)[: self._most_words], new[: self._most_words])
            return tf.tensor_scatter_nd_update(vectors, absent, new)

        return tf.cond(tf.size(new_words) > 0, completed, lambda: vectors), index

    def size(self) -> tf.Tensor:
        return tf.maximum(self._table.size() - 1, 0)

    def _start_again(self, version: tf.Tensor) -> None:
        """Leaves one entry, whose key is the fingerprint alone."""
        tf.raw_ops.LookupTableImportV2(
            table_handle=self._table.resource_handle,
            keys=version[None],
            values=tf.zeros([1, self._config.hidden_size]),
        )

    def _fingerprint(self) -> tf.Tensor:
        each = [tf.fingerprint(tf.reshape(weight.value, [1, -1])) for weight in self._cnn.weights]
        return tf.strings.as_string(tf.bitcast(tf.fingerprint(tf.concat(each, 1))[0], tf.int64)) + " "
