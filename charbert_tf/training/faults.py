"""Surrounds a run: keeps others out of its folder, and says in plain words why it had to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import tensorflow as tf

from charbert_tf.errors import InputError
from charbert_tf.io.writing import explaining_no_room, locked, mend
from charbert_tf.training.hardware import Hardware
from charbert_tf.training.run_folder import RunFolder

_OF_A_LOST_WORKER = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


@contextmanager
def guarded(folder: RunFolder, hardware: Hardware | None = None) -> Iterator[None]:
    """All that writes to `folder` goes inside. On a cluster every worker enters, and they leave together."""
    with ExitStack() as stack:
        if hardware is None or hardware.is_chief:
            stack.enter_context(locked(folder.path))
            for place in (folder.path, folder.checkpoints, folder.export.parent):
                mend(place)
        try:
            with explaining_no_room(folder.path):  # first, since to TensorFlow a disk is a resource too
                yield
            if hardware:
                hardware.any_worker(False)
        except (tf.errors.ResourceExhaustedError, MemoryError):
            raise InputError(
                "out of memory; lower --micro_batch_size. Unless grafting, also try --eval_batch_size and "
                "--recompute_activations. None changes the result, and the run goes on from its checkpoint"
            ) from None
        except _OF_A_LOST_WORKER:
            if not (hardware and hardware.cluster):
                raise
            raise InputError(
                "another worker has stopped; start them all again, and the run goes on from its checkpoint"
            ) from None


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into a request to save and stop. A second Ctrl-C stops at once."""
    stop = threading.Event()

    def request(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:  # schedulers repeat their SIGTERM
            raise KeyboardInterrupt
        stop.set()

    handled = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, request) for number in handled}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
