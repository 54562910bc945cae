"""Tiny models spend their time on building graphs. These settings shorten that, and change no result."""

import functools


def use_grappler(enabled):
    """Optimizing a graph takes longer than running a tiny model, so it is off unless a test asks for it."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not enabled})


def trace_quickly():
    """Drops what only serves error messages: the Python stack of each op, and traceback filtering."""
    import keras
    import tensorflow as tf
    from tensorflow.python.framework import ops

    tf.debugging.disable_traceback_filtering()
    keras.config.disable_traceback_filtering()
    ops._create_c_op = functools.partial(ops._create_c_op, extract_traceback=False)
