"""Writes a SavedModel that goes from raw strings to answers, for TF Serving or any TensorFlow process."""

from pathlib import Path
from typing import Protocol

import keras
import tensorflow as tf

from charbert_tf.files.writing import replacing
from charbert_tf.text.tokenizer import Tokenizer


class Servable(Protocol):
    network: keras.Layer
    tokenizer: Tokenizer

    def serve(self, text: tf.Tensor) -> dict[str, tf.Tensor]: ...


def export_model(servable: Servable, version_folder: Path) -> None:
    """TF Serving may load a version folder as soon as it appears, so it appears whole."""
    root = tf.Module()
    # The TensorFlow variables behind Keras's: attaching the layers would store each weight twice.
    root.weights = [weight.value for weight in servable.network.weights]
    root.tokenizer = servable.tokenizer  # a look-up table is saved only if it is attached
    root.serve = tf.function(servable.serve, input_signature=[tf.TensorSpec([None], tf.string, name="text")])
    with replacing(version_folder) as scratch:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(scratch), {"serving_default": root.serve}, options)


def next_version(base: Path) -> Path:
    """TF Serving serves the highest number in `base`."""
    taken = (int(path.name) for path in base.glob("*") if path.name.isascii() and path.name.isdigit())
    return base / str(max(taken, default=0) + 1)
