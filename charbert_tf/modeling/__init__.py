"""The Keras layers: the character CNN, the encoders and the heads. They use `keras.ops` only."""

# Importing Keras imports `encoders` (see charbert_tf/__init__.py). It must happen here, before any module
# of this package is partly imported.
import keras  # noqa: F401
