"""Relations as the BLUE benchmark's tables: `index`, `sentence` with two entities masked, and `label`."""

import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from charbert_tf.data.class_labels import label_target, with_known_labels
from charbert_tf.data.examples import Splits
from charbert_tf.data.relation_documents import document_keys
from charbert_tf.data.relation_schemes import RelationScheme
from charbert_tf.data.split_files import DataFiles
from charbert_tf.data.splits import RawSplit, check_parts, to_splits
from charbert_tf.data.text_rows import read_rows
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)


def read_relation_table(scheme: RelationScheme, path: Path, settings: DataFiles, split: str) -> RawSplit:
    part = read_rows(path, settings, label_target(scheme.find_label), split)
    if part.rows[0].example.text_pair is not None:
        raise InputError(f"{part.rows[0].place}: two texts; give index, sentence and label")
    if unmarked := [row for row in part.rows if not any(mark in row.example.text for mark in scheme.markers)]:
        log.warning(
            "Sentences with no %s to show which pair is meant: %d, the first in %s.",
            scheme.markers[0],
            len(unmarked),
            unmarked[0].place,
        )
    return part


def relation_splits(
    scheme: RelationScheme, parts: Mapping[str, RawSplit], labels: Sequence[str] | None
) -> Splits:
    known = scheme.labels if labels is None else labels
    parts = {split: with_known_labels(part, known, scheme.find_label) for split, part in parts.items()}
    check_parts(parts, needs_training=labels is None)
    return to_splits(parts, known, functools.partial(document_keys, scheme))
