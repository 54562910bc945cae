"""Named entities in a user's own CoNLL files."""

from collections.abc import Iterator, Mapping, Sequence

from charbert_tf.datasets.assembling import Part, check_parts, to_splits
from charbert_tf.datasets.class_labels import distinct_labels, unknown_label
from charbert_tf.datasets.conll import read_conll
from charbert_tf.datasets.examples import Splits
from charbert_tf.datasets.split_files import required_files
from charbert_tf.datasets.tag_schemes import entity_type, tags_of_types
from charbert_tf.errors import InputError
from charbert_tf.settings.data import DataSettings


def read(settings: DataSettings, labels: Sequence[str] | None = None) -> Splits:
    parts = {split: read_conll(path, settings, split) for split, path in required_files(settings).items()}
    return tagged_splits(parts, labels)


def tagged_splits(parts: Mapping[str, Part], labels: Sequence[str] | None) -> Splits:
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


def _types(part: Part) -> Iterator[tuple[str, str]]:
    for row in part.rows:
        yield from (row.type_places or {}).items()
