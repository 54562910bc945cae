"""Reads the files of fine-tuning tasks, and the input to `predict`, as examples. Does not use TensorFlow."""
