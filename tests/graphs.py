"""Tiny models spend their time on building graphs. These settings shorten that, and change no result."""


def use_grappler(enabled):
    """Optimizing a graph takes longer than running a tiny model, so it is off unless a test asks for it."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": not enabled})


def trace_quickly():
    """Drops what only serves error messages: the Python stack of each op, and traceback filtering."""
    import keras
    import tensorflow as tf
    from tensorflow.python.util import tf_stack

    tf.debugging.disable_traceback_filtering()
    keras.config.disable_traceback_filtering()
    empty = tf_stack.extract_stack(stacklevel=10_000)
    tf_stack.extract_stack = lambda stacklevel=1: empty
