import itertools
import shutil

import numpy as np
import pytest

from charbert_tf.errors import InputError
from charbert_tf.inputs.manifest import open_prepared
from charbert_tf.inputs.shards import read_shard, shuffled_batches


def test_an_epoch_gives_each_record_once_and_can_be_joined_at_any_batch(records):
    shards = open_prepared(records).manifest.train_shards
    stored = [record for name, count in shards.items() for record in read_shard(records / name, count)]
    batches = list(itertools.islice(shuffled_batches(records, shards, 7, 1, 0), len(stored) // 3))
    first, second = np.split(np.concatenate(batches)[: 2 * len(stored)], 2)
    assert sorted(first) == sorted(second) == sorted(stored)
    assert list(first) != list(second)
    for step in (3, len(stored) // 7, len(batches) - 1):
        assert list(next(shuffled_batches(records, shards, 7, 1, step))) == list(batches[step])


def test_a_cut_off_shard_is_named_by_the_run_that_reads_it(charbert, pretraining_flags, records, tmp_path):
    copy = shutil.copytree(records, tmp_path / "records")
    name, count = next(iter(open_prepared(copy).manifest.train_shards.items()))
    (copy / name).write_bytes((copy / name).read_bytes()[:500])
    with pytest.raises(InputError, match=name):
        read_shard(copy / name, count)
    failed = charbert(
        "pretrain", ok=False, output_dir=tmp_path / "run", **pretraining_flags | {"input_file": copy}
    )
    assert f"error: {copy / name}" in failed.err
