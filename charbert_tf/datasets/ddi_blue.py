"""DDI as the BLUE benchmark's tables: `index`, `sentence` with the two drugs masked, and `label`."""

import logging
import re
from pathlib import Path

from charbert_tf.datasets.ddi_labels import LABELS, MARKERS, find_label
from charbert_tf.datasets.examples import Example, Splits
from charbert_tf.errors import InputError
from charbert_tf.files.tables import Table, read_table

logger = logging.getLogger(__name__)

_SPLIT_FILE = re.compile(
    r"(train|dev|devel|valid|validation|test)\.(tsv|csv)(\.gz|\.bz2|\.xz)?", re.IGNORECASE
)
_ID_NAMES = ("index", "id", "idx", "pair_id", "guid")
_TEXT_NAMES = ("sentence", "text")
_LABEL_NAMES = ("label", "labels", "class", "relation")


def read_folder(folder: Path) -> Splits | None:
    """None if the folder holds no split's table."""
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if match := _SPLIT_FILE.fullmatch(path.name):
            split = match[1].lower() if match[1].lower() in ("train", "test") else "dev"
            if split in files:
                raise InputError(
                    f"{folder}: both {files[split].name} and {path.name} are {split} sets; keep one"
                )
            files[split] = path
    if not files:
        return None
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

    if unmarked := [row.line for row in table.rows if not any(m in row.cells[text_at] for m in MARKERS)]:
        logger.warning(
            "%s: %d sentences (the first on line %d) have no @DRUG$ to show which pair is meant.",
            path,
            len(unmarked),
            unmarked[0],
        )
    return examples


def _columns(table: Table, path: Path) -> tuple[int | None, int, int | None]:
    """The positions of the id, the sentence and the label."""
    first = table.rows[0]
    if table.header is not None:
        text_at = table.column(_TEXT_NAMES)
        if text_at is None:
            raise InputError(f"{path}: no `sentence` column among {', '.join(table.header)}; rename one")
        return table.column(_ID_NAMES), text_at, table.column(_LABEL_NAMES)
    if len(first.cells) == 3:
        return 0, 1, 2
    if len(first.cells) == 2:
        return (None, 0, 1) if any(find_label(row.cells[1]) for row in table.rows) else (0, 1, None)
    raise InputError(
        f"{path}, line {first.line}: {len(first.cells)} columns and no header; "
        "give index, sentence and label, separated by tabs"
    )


def _label(spelling: str, place: str) -> str:
    label = find_label(spelling)
    if label is None:
        cause = f"unknown label {spelling[:80]!r}" if spelling else "no label"
        raise InputError(f"{place}: {cause}; the columns are index, sentence and one of {', '.join(LABELS)}")
    return label
