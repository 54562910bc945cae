"""The usual names of columns and JSON fields, and which of a header's names hold what."""

import functools
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

from charbert_tf.errors import InputError
from charbert_tf.io.tables import Table, parse_table

# In each list the first name that a file has wins. Letter case, spaces, `_`, `-` and `#` do not matter.
TEXT_NAMES = (
    *("sentence1", "sentence_a", "text1", "text_a", "premise", "question1", "#1 String"),
    *("text", "question", "sentence", "review", "content", "tweet", "utterance"),
)
PAIR_NAMES = (
    *("text_pair", "sentence2", "sentence_b", "text2", "text_b"),
    *("hypothesis", "question2", "#2 String"),
)
CONTEXT_NAMES = ("context", "passage", "sentence")  # a second text only beside `question`
ID_NAMES = ("id", "pair_id", "guid", "uid", "idx", "index", "sentence_id")
DOCUMENT_NAMES = ("document_id", "doc_id", "article_id", "pmid")
LABEL_NAMES = (
    *("gold_label", "label", "labels", "class", "category", "target", "relation", "sentiment"),
    *("entailment_judgment", "entailment_label", "is_duplicate", "quality"),
)
SCORE_NAMES = ("score", "relatedness_score", "similarity_score", "similarity", "rating", "label", "target")
WORD_NAMES = ("words", "tokens")
USUAL_NAMES = TEXT_NAMES + PAIR_NAMES + CONTEXT_NAMES + ID_NAMES + DOCUMENT_NAMES + LABEL_NAMES + SCORE_NAMES

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200

Samples = Mapping[int, Sequence[str]]  # the first cells of columns, by position
LabelFinder = Callable[[Samples], int | None]


class ColumnFlags(NamedTuple):
    """The values of --text_column and its like."""

    text: str | None = None
    text_pair: str | None = None
    id: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Columns:
    """Positions from 0."""

    text: int | None = None
    text_pair: int | None = None
    id: int | None = None
    label: int | None = None
    document: int | None = None


def flagged_columns(header: tuple[str, ...] | None, width: int, flags: ColumnFlags) -> dict[str, int]:
    """What the flags point at. A label column that is not there is left out, as a test set may lack it."""
    found: dict[str, int] = {}
    for role, value in flags._asdict().items():
        if value is None:
            continue
        at = position(header or (), (value,))
        if at is None and value.isdecimal() and 1 <= int(value) <= width:
            at = int(value) - 1
        if at is None and role != "label":
            choices = f"one of {', '.join(header)}" if header else f"a number from 1 to {width}"
            raise InputError(f"there is no --{role}_column={value}; give {choices}")
        if at in found.values():
            raise InputError(f"--{role}_column={value} is a column that another flag names; change one")
        if at is not None:
            found[role] = at
    return found


def named_columns(
    header: tuple[str, ...], flags: ColumnFlags, label_names: tuple[str, ...], place: str
) -> Columns:
    try:
        return _named_columns(header, flags, label_names)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


@functools.lru_cache(maxsize=256)  # each row of a JSONL file asks anew
def _named_columns(header: tuple[str, ...], flags: ColumnFlags, label_names: tuple[str, ...]) -> Columns:
    found = flagged_columns(header, len(header), flags)

    def find(role: str, names: tuple[str, ...]) -> None:
        free = tuple("" if at in found.values() else name for at, name in enumerate(header))
        if role not in found and (at := position(free, names)) is not None:
            found[role] = at

    find("text", TEXT_NAMES)
    is_question = "text" in found and found["text"] == position(header, ("question",))
    find("text_pair", PAIR_NAMES + CONTEXT_NAMES if is_question else PAIR_NAMES)
    find("id", ID_NAMES)
    find("document", DOCUMENT_NAMES)
    if flags.label is None:
        find("label", label_names)
    return Columns(**found)


@functools.lru_cache(maxsize=256)
def position(header: tuple[str, ...], names: tuple[str, ...]) -> int | None:
    return Table(header, []).column(names)


def text_table(lines: Iterable[tuple[int, str]], name: str, flags: ColumnFlags) -> Table:
    names = USUAL_NAMES + tuple(flag for flag in flags if flag and not flag.isdecimal())
    table = parse_table(lines, name, names)
    if table.header is None and table.rows:
        # One usual name is enough for a header, unless it comes again below it as a label would.
        first, *others = table.rows
        for at, cell in enumerate(first.cells):
            if position(names, (cell,)) is not None and all(row.cells[at] != cell for row in others):
                log.info("%s: took line %d for the header, as it has %r.", name, first.line, cell)
                return Table(first.cells, others)
    return table


def find_columns(
    table: Table,
    name: str,
    flags: ColumnFlags,
    label_names: tuple[str, ...] = (),
    find_label: LabelFinder | None = None,
) -> Columns:
    """The result has a text column. Without `find_label` no label is looked for."""
    if table.header is None:
        columns = _unnamed_columns(table, f"{name}, line {table.rows[0].line}", flags, find_label)
    else:
        columns = named_columns(table.header, flags, label_names, name)
        if columns.text is None:
            raise InputError(
                f"{name}: no `text` column among {', '.join(table.header)}; name it with --text_column"
            )
    titles = table.header or [""] * len(table.rows[0].cells)
    if unread := [
        title or f"number {at + 1}" for at, title in enumerate(titles) if at not in astuple(columns)
    ]:
        log.info("%s: columns not read: %s.", name, ", ".join(unread))
    return columns


def samples_of(table: Table) -> dict[int, Sequence[str]]:
    """Leaves out empty columns."""
    columns = zip(*(row.cells for row in table.rows[:SAMPLE_ROWS]), strict=True)
    return {at: cells for at, cells in enumerate(columns) if any(cells)}


def mostly(cells: Sequence[str], fits: Callable[[str], object]) -> bool:
    """Not all, so that a mistake in one row gets its own message."""
    filled = [cell for cell in cells if cell]
    return sum(bool(fits(cell)) for cell in filled) * 2 >= len(filled) > 0


def is_prose(cells: Sequence[str]) -> bool:
    return mostly(cells, lambda cell: " " in cell)


def _unnamed_columns(table: Table, place: str, flags: ColumnFlags, find_label: LabelFinder | None) -> Columns:
    width = len(table.rows[0].cells)
    try:
        found = flagged_columns(None, width, flags)
    except InputError as error:
        raise InputError(f"{place}: the table has no header, and {error}") from None
    free = {at: cells for at, cells in samples_of(table).items() if at not in found.values()}
    wants_label = find_label is not None and flags.label is None
    if (
        find_label
        and wants_label
        and len(free) > ("text" not in found)
        and (at := find_label(free)) is not None
    ):
        found["label"] = at
        del free[at]
    if "text" in found:
        return Columns(**found)

    ids = [at for at, cells in free.items() if len(free) > 1 and "id" not in found and _are_ids(at, cells)][
        :1
    ]
    if ids:
        found["id"] = ids[0]
        del free[ids[0]]
    texts = [at for at, cells in free.items() if is_prose(cells)] or list(free)
    others = [at for at in free if at not in texts]
    if wants_label and "label" not in found and others:
        found["label"] = others.pop()  # none of the expected labels, which the message on its first row says
    roles = [role for role in ("text", "text_pair") if role not in found]
    if not 1 <= len(texts) <= len(roles) or (others and find_label):
        cure = "--text_column and --text_pair_column" + (", and to --label_column" if find_label else "")
        raise InputError(
            f"{place}: no header, and cannot tell what each of the {width} columns holds; "
            f"add a header, or give numbers from 1 to {cure}"
        )
    return Columns(**found, **dict(zip(roles, texts, strict=False)))


def _are_ids(at: int, cells: Sequence[str]) -> bool:
    """Further right, decimal numbers are scores."""
    pattern = r"\S*\d\S*" if at == 0 else r"(?!-?\d+[.,]\d+\Z)\S*\d\S*"
    return len(set(cells)) * 3 > len(cells) * 2 and mostly(cells, re.compile(pattern).fullmatch)
