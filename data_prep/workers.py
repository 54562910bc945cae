"""Runs a stage on this machine's cores."""

import itertools
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

from charbert_tf.errors import InputError
from charbert_tf.progress import Progress
from charbert_tf.startup import start_tensorflow

# A worker takes seconds to import TensorFlow, which is more than a job of fewer pieces takes.
_FEWEST_PIECES_WORTH_WORKERS = 4


class Stage(NamedTuple):
    """Its results are the files that it writes. Doing a piece twice is harmless."""

    title: str
    items: Sequence[Any]
    split: Callable[[Any], Iterable[Any]] | None  # streams an item's pieces; else each item is one
    do: Callable[[Any], int]  # a piece, and gives how many words it had


class Workers:
    """This process splits, and holds only a few pieces at a time."""

    def __init__(self, count: int | None) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._count = count or cores or 1
        self._pool: ProcessPoolExecutor | None = None

    def run(self, stage: Stage) -> None:
        split = stage.split
        pieces = itertools.chain.from_iterable(map(split, stage.items)) if split else iter(stage.items)
        with Progress(stage.title, None if split else len(stage.items)) as progress:
            try:
                for words in self._map(stage.do, pieces):
                    progress.advance(1, words)
            except BrokenProcessPool:
                raise InputError(
                    "a worker was killed, perhaps for lack of memory; the same command goes on from what is "
                    "finished, and --num_workers can lower their number"
                ) from None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def _map(self, function: Callable[[Any], int], pieces: Iterator[Any]) -> Iterator[int]:
        first = list(itertools.islice(pieces, _FEWEST_PIECES_WORTH_WORKERS))
        pieces = itertools.chain(first, pieces)
        if self._count == 1 or len(first) < _FEWEST_PIECES_WORTH_WORKERS:
            yield from map(function, pieces)
            return
        # Spawned, because a fork would inherit TensorFlow's locks without its threads.
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(self._count, context, _start_worker)
        running: deque[Future[int]] = deque()
        for piece in pieces:
            running.append(self._pool.submit(function, piece))
            if len(running) > 2 * self._count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()
    start_tensorflow(use_gpus=False, threads=1)


def _end_with_parent() -> None:
    """After `kill -9` nobody would tell a worker to stop."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
