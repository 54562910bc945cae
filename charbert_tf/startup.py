"""Sets up a process of our own for TensorFlow. A user's Python program is left as it is."""

import ctypes
import logging
import os
import platform

# The numbers of glibc's mallopt parameters.
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8


def start_tensorflow(use_gpus: bool = True, threads: int | None = None) -> None:
    """Imports it without its pages of messages. TF_CPP_MIN_LOG_LEVEL=0 brings them back."""
    _keep_freed_memory()
    silent = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import tensorflow as tf

    if silent:
        tf.get_logger().setLevel(logging.ERROR)
        logging.getLogger("absl").setLevel(logging.ERROR)
    if not use_gpus:
        tf.config.set_visible_devices([], "GPU")
    if threads:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and a step spends half its time faulting pages in.

    Only the main arena can be told not to. Any MALLOC_ variable in the environment overrules this.
    """
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = ctypes.CDLL(None).mallopt
    for parameter, value in ((_ARENA_MAX, 1), (_MMAP_MAX, 0), (_TRIM_THRESHOLD, 2**31 - 1)):
        mallopt(parameter, value)
