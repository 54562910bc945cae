"""Streams the records of shards in an order that only the seed decides, from any point on."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from charbert_tf.errors import InputError
from charbert_tf.inputs.records import COMPRESSION
from charbert_tf.inputs.untuned import untuned

# Shuffled together in memory: about 300 MB. A resumed run reads at most this many again.
_SHARDS_A_GROUP = 48


def read_shard(path: Path, count: int) -> np.ndarray:
    """The serialized records of a shard that should hold `count`."""
    try:
        whole = untuned(tf.data.TFRecordDataset(str(path), COMPRESSION).batch(count + 1))
        records = next(whole.as_numpy_iterator(), np.array([], object))
    except tf.errors.OpError as error:
        raise InputError(f"{path}: the shard is damaged; prepare the records again") from error
    if len(records) != count:
        raise InputError(f"{path}: the shard does not hold its {count:,} records; prepare the records again")
    return records


def shuffled_batches(
    folder: Path, shards: dict[str, int], batch_size: int, seed: int, first_batch: int
) -> Iterator[np.ndarray]:
    """Batches of serialized records, without end. Each epoch gives every record once."""
    waiting = np.array([], object)
    for records in _shuffled_groups(folder, shards, seed, first_batch * batch_size):
        waiting = np.concatenate([waiting, records])
        while len(waiting) >= batch_size:
            batch, waiting = waiting[:batch_size], waiting[batch_size:]
            yield batch


def _shuffled_groups(folder: Path, shards: dict[str, int], seed: int, skip: int) -> Iterator[np.ndarray]:
    first_epoch, skip = divmod(skip, sum(shards.values()))
    for epoch in itertools.count(first_epoch):
        # RandomState, because NumPy promises never to change its stream.
        names = np.random.RandomState([seed, epoch]).permutation(sorted(shards))
        for number, group in enumerate(np.array_split(names, math.ceil(len(names) / _SHARDS_A_GROUP))):
            size = sum(shards[name] for name in group)
            if skip < size:
                records = np.concatenate([read_shard(folder / name, shards[name]) for name in group])
                yield np.random.RandomState([seed, epoch, number]).permutation(records)[skip:]
            skip = max(0, skip - size)
