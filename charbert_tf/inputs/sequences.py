"""Fits tokenised texts to a model's length, between [CLS] and [SEP]."""

from collections.abc import Sequence

import tensorflow as tf

from charbert_tf.text.special import CLS, SEP

NUM_SPECIAL_TOKENS = 2
_FAR = 2**30  # further than any two tokens lie apart


def with_special_tokens(tokens: tf.RaggedTensor) -> tf.RaggedTensor:
    column = [tokens.nrows(), 1]
    return tf.concat([tf.fill(column, CLS), tokens, tf.fill(column, SEP)], axis=1)


def truncate(tokens: tf.RaggedTensor, room: int, markers: Sequence[Sequence[bytes]] = ()) -> tf.RaggedTensor:
    """Keeps `room` tokens of each text: those nearest to its `markers`, or with none the first.

    A marker is a run of tokens. What lies between the markers stays whole if it fits.
    """
    if not markers:
        return tokens[:, :room]
    text = tokens.value_rowids()
    index = tf.range(tf.size(text, tf.int64))
    place = text * (2 * _FAR) + index  # a token of another text is never near

    marked = tf.boolean_mask(place, _in_marker(tokens.values, text, markers))
    beyond = (tokens.nrows() + 1) * (2 * _FAR)
    marked = tf.concat([[-beyond], marked, [beyond]], 0)
    following = tf.searchsorted(marked, place)
    ahead, behind = tf.gather(marked, following) - place, place - tf.gather(marked, following - 1)
    distance = tf.minimum(tf.minimum(ahead, behind), _FAR)

    spanned = (distance == 0) | (tf.maximum(ahead, behind) < _FAR)
    span = tf.math.unsorted_segment_sum(tf.cast(spanned, tf.int32), text, tokens.nrows())
    distance = tf.where(spanned & tf.gather(span <= room, text), tf.zeros_like(distance), distance)

    # Texts keep their order in this sort, so a token's rank in its text is its new place less the text's start.
    nearest_first = tf.argsort(text * (2 * _FAR) + distance, stable=True)
    rank = tf.cast(tf.math.invert_permutation(nearest_first), tf.int64) - tf.gather(tokens.row_starts(), text)
    kept = tf.boolean_mask(tokens.values, rank < room)
    return tf.RaggedTensor.from_row_lengths(kept, tf.minimum(tokens.row_lengths(), room), validate=False)


def _in_marker(tokens: tf.Tensor, text: tf.Tensor, markers: Sequence[Sequence[bytes]]) -> tf.Tensor:
    count = tf.size(tokens)
    found = tf.zeros([count], tf.bool)
    for marker in markers:
        size = len(marker)
        begins = tf.pad(text + 1, [[0, size]])[size - 1 : size - 1 + count] == text + 1  # ends in this text
        for offset, token in enumerate(marker):
            begins &= tf.pad(tokens == token, [[0, offset]])[offset:]
        for offset in range(size):
            found |= tf.pad(begins, [[offset, 0]])[:count]
    return found
