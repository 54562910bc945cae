"""Overlapping sliding windows, through which a model reads texts of any length."""

from typing import NamedTuple

import tensorflow as tf

from charbert_tf.batching.sequences import Sequences
from charbert_tf.text.ragged import columns, row_ids


class Windows(NamedTuple):
    text: tf.Tensor  # [windows] the text that each belongs to; every text has at least one
    token_indices: tf.RaggedTensor  # [windows, tokens] into the tokens of all texts, concatenated
    # [windows, tokens] true in the one window where a token is most central, as in BERT's run_squad.py.
    # The true entries come in the order of the tokens.
    is_max_context: tf.RaggedTensor


def cut_windows(tokens: tf.RaggedTensor, size: int | tf.Tensor, stride: int | None = None) -> Windows:
    """`size` is the most tokens in a window: one number, or one per text. The default stride is half."""
    lengths = tokens.row_lengths()
    size = tf.zeros_like(lengths) + size
    step = tf.maximum(size // 2, 1) if stride is None else tf.minimum(size, stride)
    overhang = tf.maximum(lengths - size, 0)
    counts = 1 + (overhang + step - 1) // step
    numbers = tf.ragged.range(counts)  # [texts, windows]
    text, number = row_ids(numbers), numbers.values
    size, step, overhang, counts, lengths, text_start = (
        tf.gather(values, text) for values in (size, step, overhang, counts, lengths, tokens.row_starts())
    )  # now each [windows]

    start = text_start + tf.minimum(number * step, overhang)  # the last window is moved back, to be full
    indices = tf.ragged.range(start, start + tf.minimum(size, lengths))
    middle = text_start + number * step + (size - step) // 2
    own_start = tf.where(number == 0, text_start, middle)
    own_end = tf.where(number == counts - 1, text_start + lengths, middle + step)
    window = row_ids(indices)
    is_own = (tf.gather(own_start, window) <= indices.values) & (indices.values < tf.gather(own_end, window))
    return Windows(text, indices, indices.with_values(is_own))


def max_context_indices(windows: Windows, sequences: Sequences) -> tf.Tensor:
    """For each token of the texts, its index in `sequences` ([CLS] window [SEP]) with the most context."""
    first = tf.gather(sequences.tokens.row_starts() + 1, row_ids(windows.token_indices))
    return tf.boolean_mask(first + columns(windows.token_indices), windows.is_max_context.values)
