"""MedNLI, and any inference data with SNLI's fields."""

from collections.abc import Sequence
from dataclasses import replace

from charbert_tf.data.class_labels import label_target, matcher, with_known_labels
from charbert_tf.data.examples import Splits
from charbert_tf.data.split_files import DataFiles, required_files
from charbert_tf.data.splits import RawSplit, check_parts, require_pairs, to_splits
from charbert_tf.data.text_rows import read_rows

LABELS = ("contradiction", "entailment", "neutral")


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    known = LABELS if labels is None else labels
    match = matcher(known)
    parts = {}
    for split, path in required_files(settings).items():
        part = with_known_labels(read_rows(path, settings, label_target(match), split), known, match)
        require_pairs(part)
        # Each premise comes with several hypotheses.
        parts[split] = RawSplit(part.name, [replace(row, document=row.example.text) for row in part.rows])
    check_parts(parts, needs_training=labels is None)
    return to_splits(parts, known)
