"""Operations on ragged tensors of rank 2, in a few ops each.

TensorFlow's own handle any rank and take 70 to 190 ops each, and every op adds to the time of tracing.
"""

from collections.abc import Callable, Sequence

import tensorflow as tf


def row_ids(rows: tf.RaggedTensor) -> tf.Tensor:
    """The row of each value: [values]."""
    splits = rows.row_splits
    return _search(tf.raw_ops.UpperBound, splits, tf.range(tf.reduce_max(splits))) - 1


def columns(rows: tf.RaggedTensor) -> tf.Tensor:
    """The column of each value within its row: [values]."""
    return tf.range(tf.reduce_max(rows.row_splits)) - tf.gather(rows.row_splits, row_ids(rows))


def from_row_ids(values: tf.Tensor, rows: tf.Tensor, count: tf.Tensor) -> tf.RaggedTensor:
    """`rows` is the row of each value, in ascending order, out of `count` rows."""
    splits = _search(tf.raw_ops.LowerBound, rows, tf.range(count + 1))
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def slice_rows(rows: tf.RaggedTensor, part: slice) -> tf.RaggedTensor:
    """`rows[part]`, for a start that is within the rows, or 0."""
    splits = rows.row_splits[part.start : part.stop + 1]
    return tf.RaggedTensor.from_row_splits(
        rows.values[splits[0] : splits[-1]], splits - splits[0], validate=False
    )


def concat_rows(parts: Sequence[tf.RaggedTensor | tf.Tensor]) -> tf.RaggedTensor:
    """Joins the parts of each row. A scalar stands for one value in every row."""
    count = next(part for part in parts if isinstance(part, tf.RaggedTensor)).nrows()
    values, rows = [], []
    for part in parts:
        is_ragged = isinstance(part, tf.RaggedTensor)
        values.append(part.values if is_ragged else tf.fill([count], part))
        rows.append(row_ids(part) if is_ragged else tf.range(count))
    row = tf.concat(rows, 0)
    splits = tf.pad(tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(row), row, count)), [[1, 0]])
    starts, places = splits[:-1], []
    for part, own in zip(parts, rows, strict=True):
        is_ragged = isinstance(part, tf.RaggedTensor)
        places.append(tf.gather(starts, own) + (columns(part) if is_ragged else 0))
        starts += part.row_lengths() if is_ragged else 1
    order = tf.math.invert_permutation(tf.concat(places, 0))
    return tf.RaggedTensor.from_row_splits(tf.gather(tf.concat(values, 0), order), splits, validate=False)


def _search(bound: Callable[..., tf.Tensor], ascending: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`tf.searchsorted` for vectors."""
    found = bound(
        sorted_inputs=tf.expand_dims(ascending, 0), values=tf.expand_dims(values, 0), out_type=tf.int64
    )
    return tf.squeeze(found, 0)
