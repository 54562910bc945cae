"""The classes of a data set: which there are, which column holds them, and that every split keeps to them."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from charbert_tf.data.columns import LABEL_NAMES, Samples, is_prose, mostly
from charbert_tf.data.splits import RawSplit
from charbert_tf.data.text_rows import Target
from charbert_tf.errors import InputError

Matcher = Callable[[str], str | None]  # a spelling -> the label that it means


def matcher(labels: Sequence[str]) -> Matcher:
    meant = {_key(label): label for label in labels}
    return lambda spelling: spelling if spelling in labels else meant.get(_key(spelling))


def label_target(match: Matcher | None) -> Target:
    """Without `match`, the labels are not known yet."""
    if match is None:
        return Target(LABEL_NAMES, _least_varied_column)
    return Target(
        LABEL_NAMES,
        lambda samples: max((at for at, cells in samples.items() if mostly(cells, match)), default=None),
        is_sure=True,
    )


def distinct_labels(found: Iterable[tuple[str, str]]) -> list[str]:
    """Sorts the labels of (label, place) pairs, refusing two spellings of what may be one."""
    first: dict[str, tuple[str, str]] = {}
    for label, place in found:
        other, other_place = first.setdefault(_key(label), (label, place))
        if other != label:
            raise InputError(
                f"{place}: {label!r} may or may not be {other!r} ({other_place}); "
                "spell them alike, or make them differ more"
            )
    return sorted(label for label, _ in first.values())


def with_known_labels(part: RawSplit, labels: Sequence[str], match: Matcher) -> RawSplit:
    """Spells each label as `labels` does."""
    rows = []
    for row in part.rows:
        if (spelling := row.example.label) is not None:
            if (label := match(spelling)) not in labels:
                raise unknown_label(spelling, row.place, labels)
            row = row if label == spelling else replace(row, example=replace(row.example, label=label))
        rows.append(row)
    return RawSplit(part.name, rows)


def unknown_label(spelling: str, place: str, labels: Sequence[str], what: str = "label") -> InputError:
    return InputError(f"{place}: unknown {what} {spelling[:80]!r}; use one of {', '.join(labels):.300}")


def _least_varied_column(samples: Samples) -> int | None:
    def variety(at: int) -> tuple[int, bool, int]:
        return len(set(samples[at])), is_prose(samples[at]), -at

    at = min(samples, key=variety)
    return None if is_prose(samples[at]) and len(set(samples[at])) == len(samples[at]) else at


def _key(label: str) -> str:
    """Spreadsheets change letter case (TRUE), pandas writes 1 as 1.0, and people add full stops."""
    return re.sub(r"(?<=\d)\.0\Z|(?<=\w)\.\Z", "", unicodedata.normalize("NFKC", label).casefold())
