"""Starts TensorFlow without its pages of start-up messages."""

import logging
import os


def import_tensorflow_quietly(use_gpus: bool = True, threads: int | None = None) -> None:
    """Set TF_CPP_MIN_LOG_LEVEL=0 to see the messages again."""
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
