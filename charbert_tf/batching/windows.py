"""Reads texts of any length through overlapping windows."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from charbert_tf.batching.sequences import Sequences, columns


class Windows(NamedTuple):
    text: tf.Tensor  # [windows] which text each is of; every text has at least one
    places: tf.RaggedTensor  # [windows, tokens] indices into all the texts' tokens laid end to end
    # [windows, tokens] true in the one window where a token is most central. These come in the tokens' order.
    is_home: tf.RaggedTensor


def cut_windows(tokens: tf.RaggedTensor, room: int | tf.Tensor, stride: int | None = None) -> Windows:
    """`room` is the most tokens in a window: one number, or one a text. The stride is half that if None."""
    lengths = tokens.row_lengths()
    room = tf.zeros_like(lengths) + room
    step = tf.maximum(room // 2, 1) if stride is None else tf.minimum(room, stride)
    overhang = tf.maximum(lengths - room, 0)
    counts = 1 + (overhang + step - 1) // step
    turns = tf.ragged.range(counts)  # [texts, windows]
    text, turn = turns.value_rowids(), turns.values
    room, step, overhang, counts, lengths, text_start = (
        tf.gather(values, text) for values in (room, step, overhang, counts, lengths, tokens.row_starts())
    )  # now each [windows]

    start = text_start + tf.minimum(turn * step, overhang)  # the last window is moved back to be a full one
    places = tf.ragged.range(start, start + tf.minimum(room, lengths))
    middle = text_start + turn * step + (room - step) // 2
    home_start = tf.where(turn == 0, text_start, middle)
    home_end = tf.where(turn == counts - 1, text_start + lengths, middle + step)
    window = places.value_rowids()
    is_home = (tf.gather(home_start, window) <= places.values) & (places.values < tf.gather(home_end, window))
    return Windows(text, places, places.with_values(is_home))


def home_reads(windows: Windows, sequences: Sequences) -> tf.Tensor:
    """Where each token of the texts is at home among the tokens of `sequences`, [CLS] window [SEP]."""
    first = tf.gather(sequences.tokens.row_starts() + 1, windows.places.value_rowids())
    return tf.boolean_mask(first + columns(windows.places), windows.is_home.values)


def in_groups(function: Callable[[Sequences], tf.Tensor], sequences: Sequences, size: int) -> tf.Tensor:
    """Applies `function` to `size` sequences at a time, so that memory is bounded, and joins the results."""
    count = tf.cast(sequences.tokens.nrows(), tf.int32)
    turns = tf.maximum((count + size - 1) // size, 1)

    def one_group(turn: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        group = Sequences(*(rows[turn * size : (turn + 1) * size] for rows in sequences))
        return turn + 1, results.write(turn, function(group))

    results = tf.TensorArray(tf.float32, turns, infer_shape=False)
    _, results = tf.while_loop(lambda turn, _: turn < turns, one_group, (0, results), parallel_iterations=1)
    return results.concat()
