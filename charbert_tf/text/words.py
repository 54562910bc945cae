"""Splits text into words like BERT's BasicTokenizer, in TensorFlow ops so that it can be served.

tensorflow-text's own BERT tokenizer applies NFKC case folding, which turns "µg" into "μg" and "m²" into
"m2". The published weights never saw those spellings.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text
from tensorflow_text.python.ops.regex_split_ops import gen_regex_split_ops

from charbert_tf.text.ragged import row_ids

SPACE = r"[\t\n\r\p{Z}]+"
_PUNCTUATION = r"\p{P}!-/:-@\[-`{-~\x{1FEF}"  # the last one normalises to a backtick
_PUNCTUATION_UNDER_A_MARK = "≠≮≯"  # = < > once accents are stripped
_IDEOGRAPHS = (
    r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2CEAF}\x{2F800}-\x{2FA1F}"
)
# Control, format, private-use and unassigned characters, and the mark left by a decoding error.
_INVISIBLE = r"[^\pL\pM\pN\pP\pS]|\x{FFFD}"
_HARMLESS_CONTROL = "\x01"


class Tokens(NamedTuple):
    """Each is ragged, [texts, tokens]. Offsets count characters of the original text; ends are exclusive."""

    text: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


def split_words(texts: tf.Tensor, lower_case: bool, never_split: Sequence[str]) -> tf.RaggedTensor:
    """Strings [texts] -> normalised words [texts, words]."""
    return _split(valid_utf8(texts), lower_case, never_split).text


def split_words_with_offsets(texts: tf.Tensor, lower_case: bool, never_split: Sequence[str]) -> Tokens:
    texts = valid_utf8(texts)
    words, byte_starts, byte_ends = _split(texts, lower_case, never_split)
    lengths = tf.cast(tf.strings.length(texts), tf.int64)
    text_starts = tf.gather(tf.cumsum(lengths, exclusive=True), row_ids(words))
    all_bytes = tf.io.decode_raw(tf.strings.reduce_join(texts), tf.uint8)
    begins_character = (all_bytes < 0x80) | (all_bytes >= 0xC0)
    characters_before = tf.cumsum(tf.pad(tf.cast(begins_character, tf.int32), [[1, 0]]))

    def in_characters(offsets: tf.RaggedTensor) -> tf.RaggedTensor:
        from_the_first_text = tf.gather(characters_before, text_starts + offsets.values)
        return words.with_values(from_the_first_text - tf.gather(characters_before, text_starts))

    return Tokens(words, in_characters(byte_starts), in_characters(byte_ends))


def excerpts(texts: tf.Tensor, rows: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """`texts[row][start:end]` for each of `rows`, counting characters."""
    characters = tf.strings.unicode_decode(texts, "UTF-8")
    text_starts = tf.gather(characters.row_starts(), rows)
    places = tf.ragged.range(text_starts + tf.cast(starts, tf.int64), text_starts + tf.cast(ends, tf.int64))
    return tf.strings.unicode_encode(tf.gather(characters.values, places), "UTF-8")


def normalize(words: tf.Tensor, lower_case: bool, never_split: Sequence[str]) -> tf.Tensor:
    """Normalises each of `words` [words] for the model. A word may become empty."""
    distinct, index = tf.unique(words)  # most words of a text are repeats
    spelt = tf.strings.regex_replace(distinct, _INVISIBLE, "")
    if lower_case:
        decomposed = tf_text.normalize_utf8(tf.strings.lower(spelt, encoding="utf-8"), "NFD")
        spelt = tf.strings.regex_replace(decomposed, r"\p{Mn}", "")
    else:
        spelt = tf_text.normalize_utf8(spelt, "NFC")
    return tf.gather(
        tf.where(tf.strings.regex_full_match(distinct, _any_of(never_split)), distinct, spelt), index
    )


def _any_of(tokens: Sequence[str]) -> str:
    return "|".join(map(re.escape, tokens))


def valid_utf8(texts: tf.Tensor) -> tf.Tensor:
    # The split op drops whatever follows a NUL. Replacing, not removing, keeps the offsets correct.
    texts = tf.strings.unicode_transcode(tf.convert_to_tensor(texts, tf.string), "UTF-8", "UTF-8")
    return tf.strings.regex_replace(texts, r"\x00", _HARMLESS_CONTROL)


def own_word_characters(lower_case: bool) -> str:
    """The inside of a regular expression's class of the characters that are each a word."""
    return _PUNCTUATION + _IDEOGRAPHS + (_PUNCTUATION_UNDER_A_MARK if lower_case else "")


def _split(texts: tf.Tensor, lower_case: bool, never_split: Sequence[str]) -> Tokens:
    """The offsets count bytes."""
    own_word = f"{_any_of(never_split)}|[{own_word_characters(lower_case)}]"
    # The op itself. Its wrapper adds 250 ops that check the op's own output, a tenth of a whole model's.
    raw, starts, ends, raw_splits = gen_regex_split_ops.regex_split_with_offsets(
        texts, f"({SPACE}|{own_word})".encode(), f"({own_word})".encode()
    )
    words = normalize(raw, lower_case, never_split)
    is_kept = tf.not_equal(words, "")
    row_splits = tf.gather(tf.cumsum(tf.pad(tf.cast(is_kept, tf.int64), [[1, 0]])), raw_splits)
    kept = tf.where(is_kept)
    rows = tf.RaggedTensor.from_row_splits(tf.gather_nd(words, kept), row_splits, validate=False)
    return Tokens(rows, *(rows.with_values(tf.gather_nd(offsets, kept)) for offsets in (starts, ends)))
