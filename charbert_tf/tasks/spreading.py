"""Deals the batches of an evaluation among a machine's devices. They need not be of one size."""

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import tensorflow as tf

Item = TypeVar("Item")
Result = TypeVar("Result")

_this_thread = threading.local()


def spread(function: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
    """`map`, or in a strategy's scope a thread for each device. What is `placed` then runs on that device."""
    strategy = tf.distribute.get_strategy()
    devices = strategy.extended.worker_devices if tf.distribute.has_strategy() else ()
    if len(devices) < 2:
        yield from map(function, batches)
        return

    def on(device: str, batch: Item) -> Result:
        _this_thread.place = (strategy, device)
        return function(batch)

    rest = iter(batches)
    with ThreadPoolExecutor(len(devices)) as pool:
        while turn := list(itertools.islice(rest, len(devices))):
            yield from pool.map(on, devices, turn)


def placed(function: Callable[..., Any], signature: Sequence[Any]) -> Callable[..., Any]:
    """A tf.function that is traced once a device, and so reads that device's copy of mirrored weights."""
    tracing = threading.Lock()

    @functools.cache
    def traced(strategy: tf.distribute.Strategy | None, device: str | None) -> Any:
        def on_device(*arguments: Any) -> Any:
            if strategy is None:
                return function(*arguments)
            with strategy.scope(), tf.device(device):  # outside the scope, every device reads the first copy
                return function(*arguments)

        return tf.function(on_device).get_concrete_function(*signature)

    def call(*arguments: Any) -> Any:
        with tracing:
            graph = traced(*getattr(_this_thread, "place", (None, None)))
        return graph(*arguments)

    return call
