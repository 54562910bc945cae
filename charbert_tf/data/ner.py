"""Named entities in a user's own CoNLL files."""

from collections.abc import Iterator, Mapping, Sequence

from charbert_tf.data.class_labels import distinct_labels, unknown_label
from charbert_tf.data.examples import Splits
from charbert_tf.data.formats.conll import read_conll
from charbert_tf.data.split_files import DataFiles, required_files
from charbert_tf.data.splits import RawSplit, check_parts, to_splits
from charbert_tf.data.tag_schemes import entity_type, tags_of_types
from charbert_tf.errors import InputError


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    parts = {split: read_conll(path, settings, split) for split, path in required_files(settings).items()}
    return tagged_splits(parts, labels)


def tagged_splits(parts: Mapping[str, RawSplit], labels: Sequence[str] | None) -> Splits:
    check_parts(parts, needs_training=labels is None)
    if labels is None:
        labels = tags_of_types(distinct_labels(_types(parts["train"])))
        if len(labels) == 1:
            raise InputError(
                f"{parts['train'].name}: every tag is O; add entities, or name the right column with "
                "--label_column"
            )
    known = sorted(filter(None, set(map(entity_type, labels))))
    for part in parts.values():
        for kind, place in _types(part):
            if kind not in known:
                raise unknown_label(kind, place, known, what="entity type")
    return to_splits(parts, labels)


def _types(part: RawSplit) -> Iterator[tuple[str, str]]:
    for row in part.rows:
        yield from (row.type_places or {}).items()
