"""Groups a stream of requests into batches."""

import itertools
import queue
import threading
from collections.abc import Iterable, Iterator
from typing import TypeVar

from charbert_tf.errors import InputError

T = TypeVar("T")

_SECONDS_TO_WAIT = 0.05


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    if size < 1:
        raise InputError(f"batch_size={size}: it must be at least 1")
    items = iter(items)
    while batch := list(itertools.islice(items, size)):
        yield batch


def streaming_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """For a pipe: a batch is sent as soon as the input pauses, since its writer may be waiting for it."""
    arrived: queue.Queue[list[T] | BaseException] = queue.Queue(2 * size)

    def read() -> None:
        try:
            for item in items:
                arrived.put([item])
            arrived.put([])
        except BaseException as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    batch: list[T] = []
    while True:
        try:
            item = arrived.get(timeout=_SECONDS_TO_WAIT if batch else None)
        except queue.Empty:
            yield batch
            batch = []
            continue
        is_end = isinstance(item, BaseException) or not item
        batch += item if isinstance(item, list) else []
        if batch and (is_end or len(batch) == size):
            yield batch
            batch = []
        if isinstance(item, BaseException):
            raise item
        if is_end:
            return
