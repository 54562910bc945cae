"""Sequence packing: several examples share a row, so that almost no padding is computed."""

import tensorflow as tf


def pack(lengths: tf.Tensor, width: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """First-fit decreasing: puts each example, longest first, in the first row with room for it.

    Returns where each starts, as row * width + column, and the number of rows.
    """
    count = tf.size(lengths)
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)

    def place(step: tf.Tensor, used: tf.Tensor, starts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        example = tf.gather(order, step)
        length = tf.gather(lengths, example)
        row = tf.reduce_min(tf.where(used + length <= width, every, count))
        starts = tf.where(every == example, row * width + tf.gather(used, row), starts)
        return step + 1, tf.where(every == row, used + length, used), starts

    every = tf.range(count)  # indexes examples, and rows too: at worst each example has its own
    zeros = tf.zeros_like(every)
    _, used, starts = tf.while_loop(lambda step, *_: step < count, place, (0, zeros, zeros))
    return starts, tf.math.count_nonzero(used, dtype=tf.int32)


def round_up(count: tf.Tensor, step: tf.Tensor | int) -> tf.Tensor:
    return (count + step - 1) // step * step
