"""Keras layers, the backbone and its heads. Uses keras.ops only; knows no file or flag."""

# Importing Keras imports `backbone` (see charbert_tf/__init__.py), so no module here may be half run by then.
import keras  # noqa: F401
