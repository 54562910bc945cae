"""MedNLI, and any natural language inference data with SNLI's fields."""

from collections.abc import Sequence
from dataclasses import replace

from charbert_tf.data.examples import Splits
from charbert_tf.data.formats import read_rows, row_suffixes
from charbert_tf.data.labels import class_column, label_matcher
from charbert_tf.data.readers import classification_splits
from charbert_tf.data.split_files import DataFiles, required_files
from charbert_tf.data.splits import RawSplit, require_pairs

LABELS = ("contradiction", "entailment", "neutral")


def read(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    label_column = class_column(label_matcher(LABELS if labels is None else labels))
    raw_splits = {}
    for split, path in required_files(files, suffixes=row_suffixes()).items():
        raw = read_rows(path, files.columns, label_column, split)
        require_pairs(raw)
        # A premise comes with several hypotheses, which have to be held out together.
        raw_splits[split] = RawSplit(raw.name, [replace(row, document=row.example.text) for row in raw.rows])
    return classification_splits(raw_splits, labels, LABELS)
