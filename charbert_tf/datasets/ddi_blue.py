"""DDI as the BLUE benchmark's tables: `index`, `sentence` with the two drugs masked, and `label`."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

from charbert_tf.datasets.ddi_documents import PAIR_ID
from charbert_tf.datasets.ddi_labels import LABELS, MARKERS, find_label
from charbert_tf.datasets.examples import Example, Splits
from charbert_tf.errors import InputError
from charbert_tf.files.tables import Table, read_table

logger = logging.getLogger(__name__)

_SPLIT_FILE = re.compile(
    r"(train|dev|devel|development|val|valid|validation|test)\.(tsv|csv)(\.gz|\.bz2|\.xz)?", re.IGNORECASE
)
_LIKELY_SPLIT_FILE = re.compile(r"(?!\.).*(train|dev|val|test).*\.(tsv|csv|txt|json|xls).*", re.IGNORECASE)
_ID_NAMES = ("index", "id", "idx", "pair_id", "guid")
_TEXT_NAMES = ("sentence", "text")
_LABEL_NAMES = ("label", "labels", "class", "relation")
_SAMPLE_ROWS = 200

_Columns = tuple[int | None, int, int | None]  # the positions of the id, the sentence and the label


def read_folder(folder: Path) -> Splits | None:
    """None if the folder holds no split's table."""
    files: dict[str, Path] = {}
    others = []
    for path in sorted(folder.iterdir()):
        if match := _SPLIT_FILE.fullmatch(path.name):
            split = match[1].lower() if match[1].lower() in ("train", "test") else "dev"
            if split in files:
                raise InputError(
                    f"{folder}: both {files[split].name} and {path.name} are {split} sets; keep one"
                )
            files[split] = path
        elif _LIKELY_SPLIT_FILE.fullmatch(path.name):
            others.append(path.name)
    if not files:
        return None
    if others:
        logger.warning(
            "%s: not read, since splits are named train.tsv, dev.tsv and test.tsv: %s.",
            folder,
            ", ".join(others),
        )
    examples = {split: read_split(path, needs_labels=split != "test") for split, path in files.items()}
    return Splits(examples.get("train", []), examples.get("dev", []), examples.get("test", []))


def read_split(path: Path, *, needs_labels: bool) -> list[Example]:
    table = read_table(path, _ID_NAMES + _TEXT_NAMES + _LABEL_NAMES)
    if not table.rows:
        raise InputError(f"{path}: holds no examples; fill it or remove it")
    id_at, text_at, label_at = _columns(table, path)
    if label_at is not None and not any(row.cells[label_at] for row in table.rows):
        label_at = None
    if label_at is None and needs_labels:
        raise InputError(
            f"{path}, line {table.rows[0].line}: no label; only the test set may do without the label column"
        )

    examples = []
    for row in table.rows:
        place = f"{path}, line {row.line}"
        if not row.cells[text_at]:
            raise InputError(f"{place}: the sentence is empty; fill it or remove the row")
        example_id = row.cells[id_at] if id_at is not None else ""
        label = None if label_at is None else _label(row.cells[label_at], place)
        examples.append(Example(example_id or f"{path.name}:{row.line}", row.cells[text_at], label))

    if unmarked := [row.line for row in table.rows if not _has_marker(row.cells[text_at])]:
        logger.warning(
            "%s: sentences with no @DRUG$ to show which pair is meant: %d, the first on line %d.",
            path,
            len(unmarked),
            unmarked[0],
        )
    return examples


def _columns(table: Table, path: Path) -> _Columns:
    columns = _unnamed_columns(table, path) if table.header is None else _named_columns(table, path)
    names = table.header or [""] * len(table.rows[0].cells)
    if unread := [name or f"number {at + 1}" for at, name in enumerate(names) if at not in columns]:
        logger.info("%s: columns not read: %s.", path, ", ".join(unread))
    return columns


def _named_columns(table: Table, path: Path) -> _Columns:
    header = table.header or ()
    text_at, label_at = table.column(_TEXT_NAMES), table.column(_LABEL_NAMES)
    if text_at is None:
        raise InputError(f"{path}: no `sentence` column among {', '.join(header)}; rename one")
    if label_at is None and (likely := _columns_where(table, find_label)):
        raise InputError(
            f"{path}: no `label` column, but {header[likely[0]]!r} holds labels; rename it, or remove it"
        )
    return table.column(_ID_NAMES), text_at, label_at


def _unnamed_columns(table: Table, path: Path) -> _Columns:
    """Tells the columns by what they hold or, failing that, takes BLUE's order."""
    first = table.rows[0]
    width = len(first.cells)
    texts, labels = _columns_where(table, _has_marker), _columns_where(table, find_label)
    if len(texts) == 1 and len(labels) == 1:
        others = [at for at in range(width) if at not in texts + labels]
        ids = [at for at in _columns_where(table, PAIR_ID.fullmatch) if at in others] or others
        return next(iter(ids), None), texts[0], labels[0]
    if width == 1 and texts:
        return None, 0, None
    if width == 3:
        return 0, 1, 2
    if width == 2:
        if texts == [0] and _columns_where(table, PAIR_ID.fullmatch) == [1]:
            return 1, 0, None
        return (None, 0, 1) if labels or texts == [0] else (0, 1, None)
    raise InputError(
        f"{path}, line {first.line}: no header, and cannot tell the columns apart (found {width}); "
        "give index, sentence and label, separated by tabs"
    )


def _columns_where(table: Table, fits: Callable[[str], object]) -> list[int]:
    """The columns in which most of the first rows fit, so that a mistake in one row gets its own message."""
    columns = zip(*(row.cells for row in table.rows[:_SAMPLE_ROWS]), strict=True)
    return [at for at, cells in enumerate(columns) if sum(bool(fits(c)) for c in cells) * 2 >= len(cells)]


def _has_marker(text: str) -> bool:
    return any(marker in text for marker in MARKERS)


def _label(spelling: str, place: str) -> str:
    label = find_label(spelling)
    if label is None:
        cause = f"unknown label {spelling[:80]!r}" if spelling else "no label"
        raise InputError(f"{place}: {cause}; use one of {', '.join(LABELS)}")
    return label
