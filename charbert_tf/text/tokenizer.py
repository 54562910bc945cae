"""Text -> the tokens that one model reads: words, or for an ordinary BERT their wordpieces."""

from collections.abc import Sequence

import tensorflow as tf
import tensorflow_text as tf_text

from charbert_tf.text.special import UNK
from charbert_tf.text.vocabulary import Vocabulary
from charbert_tf.text.words import split_words


class Tokenizer(tf.Module):
    """Tokens are strings either way, so masking, packing and truncation serve both kinds of model."""

    def __init__(self, lower_case: bool, wordpieces: Sequence[str] | None = None) -> None:
        super().__init__()
        self.lower_case = lower_case
        self.wordpieces = None if wordpieces is None else Vocabulary(wordpieces)
        if wordpieces is not None:
            # The op refuses repeats. As in transformers the last one counts; no word holds a space.
            last = {piece: id_ for id_, piece in enumerate(wordpieces)}
            entries = [piece if piece and last[piece] == i else f" {i}" for i, piece in enumerate(wordpieces)]
            self._splitter = tf_text.FastWordpieceTokenizer(
                entries, unknown_token=UNK, no_pretokenization=True
            )

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Strings [texts] -> [texts, tokens]."""
        words = split_words(texts, self.lower_case)
        return words if self.wordpieces is None else self.split(words)[0]

    def split(self, words: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Normalised words [texts, words] -> the same tokens as [texts, tokens] and [all words, tokens]."""
        by_word = self.tokens_of(words.values)
        return words.with_values(by_word).merge_dims(1, 2), by_word

    def words_within(self, given: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        """Words as a user split them [texts, given] -> ours, as [texts, words] and [all given, words].

        "IL-2" holds three of our words. One that holds none is read as [UNK], so that none is lost.
        """
        within = split_words(given.values, self.lower_case)
        is_empty = tf.cast(within.row_lengths() == 0, tf.int64)
        stand_ins = tf.RaggedTensor.from_row_lengths(
            tf.fill([tf.reduce_sum(is_empty)], UNK), is_empty, validate=False
        )
        within = tf.concat([within, stand_ins], axis=1)
        return given.with_values(within).merge_dims(1, 2), within

    def tokens_of(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Normalised words [words] -> [words, tokens]."""
        if self.wordpieces is None:
            return tf.RaggedTensor.from_row_splits(
                words, tf.range(tf.size(words, tf.int64) + 1), validate=False
            )
        return tf.gather(self.wordpieces.tokens, self._splitter.tokenize(words))
