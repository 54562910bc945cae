"""One module for each named data set.

Each has `read(files, labels=None) -> Splits`, like the functions in `charbert_tf.data.readers`.
"""
