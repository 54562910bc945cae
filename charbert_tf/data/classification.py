"""A user's own classes, for one text or a pair."""

from collections import Counter
from collections.abc import Sequence

from charbert_tf.data.class_labels import distinct_labels, label_target, matcher, with_known_labels
from charbert_tf.data.examples import Splits
from charbert_tf.data.split_files import DataFiles, required_files
from charbert_tf.data.splits import RawSplit, check_parts, to_splits
from charbert_tf.data.text_rows import first_line, has_prefixed_label, read_rows
from charbert_tf.errors import InputError

_FEWEST_TO_DOUBT_A_HEADER = 10


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    files = required_files(settings)
    as_lines = any(has_prefixed_label(first_line(path)) for path in files.values())
    known, parts = labels, {}
    for split, path in files.items():
        match = None if known is None else matcher(known)
        parts[split] = read_rows(path, settings, label_target(match), split, as_lines)
        if known is not None and match is not None:
            parts[split] = with_known_labels(parts[split], known, match)
        else:
            check_parts(parts, needs_training=True)
            known = _classes(parts["train"])
    check_parts(parts, needs_training=False)
    return to_splits(parts, known or ())


def _classes(train: RawSplit) -> list[str]:
    classes = distinct_labels((row.example.label or "", row.place) for row in train.rows)
    first = train.rows[0]
    if len(classes) < 2:
        raise InputError(
            f"{train.name}: every row has the label {classes[0]!r}; "
            "add another class, or name the right column with --label_column"
        )
    lone = [label for label, count in Counter(row.example.label for row in train.rows).items() if count == 1]
    could_be_header = first.place.endswith(" line 1") and first.example.text.count(" ") < 3
    if could_be_header and lone == [first.example.label] and len(train.rows) >= _FEWEST_TO_DOUBT_A_HEADER:
        raise InputError(
            f"{first.place}: no other row has the label {first.example.label!r}, so this may be a header; if "
            "so, give its names to --text_column and --label_column, and if not, move the row further down"
        )
    return classes
