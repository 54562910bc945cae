"""Writes a SavedModel that goes from raw strings to answers, for TF Serving or any TensorFlow process."""

from pathlib import Path

import tensorflow as tf

from charbert_tf.io.writing import replacing
from charbert_tf.serving.warm_up import write_warm_up
from charbert_tf.tasks.reader import Reader

SIGNATURE = "serving_default"


def export_model(reader: Reader, version_folder: Path) -> None:
    """TF Serving may load a version folder as soon as it appears, so it appears whole."""
    reader, root = reader.stateless(), tf.Module()
    # The TensorFlow variables behind Keras's: attaching the layers would store each weight twice.
    root.weights = [weight.value for weight in reader.network.weights]
    root.tokenizer = reader.tokenizer  # a look-up table is saved only if it is attached
    inputs = [tf.TensorSpec([None], tf.string, name=name) for name in reader.input_names]
    root.serve = tf.function(lambda *texts: reader.serve(*_of_one_length(texts)), input_signature=inputs)
    with replacing(version_folder) as scratch:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(root, str(scratch), {SIGNATURE: root.serve}, options)
        write_warm_up(scratch, SIGNATURE, reader.input_names)


def next_version(base: Path) -> Path:
    """TF Serving serves the highest number in `base`."""
    taken = (int(path.name) for path in base.glob("*") if path.name.isascii() and path.name.isdigit())
    return base / str(max(taken, default=0) + 1)


def _of_one_length(texts: tuple[tf.Tensor, ...]) -> list[tf.Tensor]:
    same = tf.size(texts[0]) == tf.size(texts[-1])
    with tf.control_dependencies([tf.Assert(same, ["text and text_pair must have the same length"])]):
        return [tf.identity(column) for column in texts]
