import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from charbert_tf.text.ragged import columns, concat_rows, from_row_ids, row_ids, slice_rows

ROW = st.lists(st.integers(0, 9), max_size=4)


@settings(max_examples=30)
@given(st.lists(st.tuples(ROW, ROW), max_size=5), st.data())
def test_each_operation_equals_tensorflows_own(pairs, data):
    one, other = (
        tf.ragged.constant([pair[side] for pair in pairs], tf.int32, ragged_rank=1) for side in (0, 1)
    )
    assert row_ids(one).numpy().tolist() == one.value_rowids().numpy().tolist()
    assert columns(one).numpy().tolist() == [column for row, _ in pairs for column in range(len(row))]
    assert from_row_ids(one.values, row_ids(one), one.nrows()).to_list() == one.to_list()
    assert concat_rows([-1, one, other, -2]).to_list() == [[-1, *a, *b, -2] for a, b in pairs]
    start = data.draw(st.integers(0, len(pairs)))
    assert slice_rows(one, slice(start, start + 2)).to_list() == one.to_list()[start : start + 2]
