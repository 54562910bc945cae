"""When fine-tuning leaves the CNN's filters and highways alone, each word's features are computed once."""

import tensorflow as tf

from charbert_tf.inputs.word_table import word_table
from charbert_tf.modeling.backbone import Backbone

_MOST_VALUES = 2**27  # 512 MB: 131,072 words of a graft
_WORDS_AT_ONCE = 1024


class FrozenWords:
    """A table that never changes, so unlike a cache it gives a resumed run the very same numbers."""

    input_name = "word_features"

    def __init__(self, backbone: Backbone, distinct: tf.Tensor) -> None:
        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
        def features(words: tf.Tensor) -> tf.Tensor:
            groups, places = word_table(words, backbone.config.widest_filter)
            return tf.gather(backbone.embedder.features(groups), places)

        starts = range(0, len(distinct), _WORDS_AT_ONCE)
        self._features = tf.concat([features(distinct[at : at + _WORDS_AT_ONCE]) for at in starts], 0)
        rows = tf.lookup.KeyValueTensorInitializer(distinct, tf.range(len(distinct)))
        self._rows = tf.lookup.StaticHashTable(rows, -1, experimental_is_anonymous=True)

    @classmethod
    def of(cls, backbone: Backbone, words: tf.Tensor) -> "FrozenWords | None":
        """None if the table would be too large. The CNN then runs on each batch."""
        distinct = tf.unique(words).y
        fits = len(distinct) * backbone.embedder.num_features <= _MOST_VALUES
        return cls(backbone, distinct) if fits else None

    def __call__(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The features [distinct words, features], and where each of `words` is among them."""
        distinct, index = tf.unique(words)
        return tf.gather(self._features, self._rows.lookup(distinct)), index
