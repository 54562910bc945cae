"""Maps a function over a stream on several processes, in order, holding only a few items at a time."""

import itertools
import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, Self, TypeVar

from charbert_tf.startup import start_tensorflow

Item = TypeVar("Item")
Result = TypeVar("Result")

# A worker takes seconds to import TensorFlow, which is more than a job of fewer items takes.
_FEWEST_ITEMS_WORTH_WORKERS = 4


class Workers:
    def __init__(self, count: int) -> None:
        self._count = count
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        items = iter(items)
        first = list(itertools.islice(items, _FEWEST_ITEMS_WORTH_WORKERS))
        items = itertools.chain(first, items)
        if self._count == 1 or len(first) < _FEWEST_ITEMS_WORTH_WORKERS:
            yield from map(function, items)
            return
        # Spawned, because a fork would inherit TensorFlow's locks without its threads.
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(self._count, context, _start_worker)
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(self._pool.submit(function, item))
            if len(running) > 2 * self._count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    start_tensorflow(use_gpus=False, threads=1)
