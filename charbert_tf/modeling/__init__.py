"""Keras layers, the backbone and its heads. Uses keras.ops only; knows no file or flag."""
