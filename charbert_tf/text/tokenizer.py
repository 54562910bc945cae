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
        if self.wordpieces is None:
            return words
        return words.with_values(self.tokens_of(words.values)).merge_dims(1, 2)

    def tokens_of(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Normalised words [words] -> [words, tokens]."""
        if self.wordpieces is None:
            return tf.RaggedTensor.from_row_splits(
                words, tf.range(tf.size(words, tf.int64) + 1), validate=False
            )
        return tf.gather(self.wordpieces.tokens, self._splitter.tokenize(words))
