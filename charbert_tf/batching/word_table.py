"""The distinct words of a batch, grouped by length, so that the CNN sees no repeats and little padding."""

import tensorflow as tf

from charbert_tf.batching.execution import has_gpu
from charbert_tf.batching.packing import round_up
from charbert_tf.text.characters import MAX_WORD_BYTES, MAX_WORD_WIDTH, NUM_MARKERS, PAD, character_ids

_GROUP_BYTES = (MAX_WORD_BYTES, 15, 9, 5)  # the longest word of each group
# In a table of rounded size, where each group ends, in sixteenths of the table. English text does not fill
# the wide groups, so shorter words take the spare rows.
_SIXTEENTHS = (1, 6, 12, 16)
_GPU_SIZE_STEP = 256


def word_table(
    words: tf.Tensor, widest_filter: int, size_step: tf.Tensor | None = None
) -> tuple[tuple[tf.Tensor, ...], tf.Tensor]:
    """Returns groups of character ids [words, characters], and the index of each of `words` in them.

    With `size_step`, the table's size is a multiple of it and fixes the size of every group. On a GPU there
    is always a step, because cuDNN tunes each new shape of a convolution.
    """
    if size_step is None and has_gpu():
        size_step = tf.constant(_GPU_SIZE_STEP)
    distinct, index = tf.unique(words)
    lengths = tf.strings.length(distinct)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    too_long_for_next = [tf.math.count_nonzero(lengths > most, dtype=tf.int32) for most in _GROUP_BYTES[1:]]
    ends = tf.stack([*too_long_for_next, tf.size(distinct)])
    if size_step is None:
        ends += tf.range(1, len(_GROUP_BYTES) + 1)  # oneDNN gives an empty group the wrong output shape
    else:
        size = round_up(tf.reduce_max(ends * 16 // _SIXTEENTHS + 1), round_up(size_step, 16))
        ends = size // 16 * _SIXTEENTHS

    spare = ends[-1] - tf.size(distinct)
    ids = character_ids(tf.pad(tf.gather(distinct, order), [[0, spare]], constant_values=PAD))
    groups, parts = [], tf.split(ids, ends - tf.pad(ends, [[1, 0]])[:-1], num=len(_GROUP_BYTES))
    for part, most in zip(parts, _GROUP_BYTES, strict=True):
        # All windows of pure padding have the same value, so keeping one of them keeps the maximum.
        width = min(MAX_WORD_WIDTH, most + NUM_MARKERS + widest_filter)
        groups.append(part[:, :width])
    return tuple(groups), tf.gather(tf.math.invert_permutation(order), index)
