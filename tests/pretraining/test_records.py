import itertools
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from charbert_tf.errors import InputError
from charbert_tf.pretraining.records import open_prepared, read_shard, shuffled_batches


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


def test_joining_late_opens_no_shard_that_was_used_up(monkeypatch):
    opened = []

    def read(path, count):
        opened.append(path.name)
        return np.array([f"{path.name}/{number}" for number in range(count)], object)

    monkeypatch.setattr("charbert_tf.pretraining.records.read_shard", read)
    shards = {str(number): 10 for number in range(480)}
    earlier = np.concatenate(list(itertools.islice(shuffled_batches(Path(), shards, 8, 1, 0), 400)))
    used_up = {name for name, count in Counter(r.split("/")[0] for r in earlier).items() if count == 10}
    opened.clear()
    next(shuffled_batches(Path(), shards, 8, 1, 400))
    assert len(opened) == 48
    assert len(used_up - set(opened)) == 6 * 48  # all but those of the group that it stopped in
