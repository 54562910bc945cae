"""A table, a JSONL file or `__label__` lines -> examples of one text or two, with labels as spelled there."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charbert_tf.data.columns import (
    ColumnFlags,
    Columns,
    LabelFinder,
    find_columns,
    named_columns,
    position,
    samples_of,
    text_table,
)
from charbert_tf.data.examples import Example
from charbert_tf.data.file_formats import format_by_name, is_json_object
from charbert_tf.data.requests import checked_id, checked_text
from charbert_tf.data.split_files import DataFiles
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_jsonl
from charbert_tf.io.text import read_lines

log = logging.getLogger(__name__)

_LABEL_PREFIX = "__label__"
_PREFIXED_LABEL = re.compile(rf"(?<!\S){_LABEL_PREFIX}([^\s,;]+)(?!\S)")  # with a comma, it is a cell


@dataclass(frozen=True)
class Target:
    """How to know the column of the label or score."""

    names: tuple[str, ...]
    find_column: LabelFinder  # by what it holds
    is_sure: bool = False  # whether what that finds can be nothing else


@dataclass(frozen=True)
class _Record:
    line: int
    header: tuple[str, ...]
    values: tuple[Any, ...]
    columns: Columns


def read_rows(
    path: Path, settings: DataFiles, target: Target, split: str, as_lines: bool = False
) -> RawSplit:
    """`as_lines` says that the other splits are `__label__` lines, so that this one's commas are text."""
    flags = settings.columns
    first = first_line(path)
    if has_prefixed_label(first) or (as_lines and not format_by_name(path.name) and "\t" not in first):
        records = _prefixed_records(path)
    elif format_by_name(path.name) == "jsonl" or is_json_object(first):
        records = _json_records(path, flags, target)
    else:
        records = _table_records(path, flags, target)

    rows, undecided = [], 0
    for record in records:
        if record.columns.label is None and split != "test":
            raise _no_label_column(record, path, flags)
        row = _placed(record, path)
        if row.example.label == "-" and position(record.header, ("gold_label",)) == record.columns.label:
            undecided += 1
        else:
            rows.append(row)
    if undecided:
        log.info("%s: rows on which annotators did not agree (gold_label -) left out: %d.", path, undecided)
    if flags.label is not None and rows and not any(row.example.label for row in rows) and split == "test":
        log.warning("%s: nothing under --label_column=%s, so it gets no score.", path, flags.label)
    return RawSplit(str(path), rows)


def first_line(path: Path) -> str:
    return next((line for _, line in read_lines(path) if line.strip()), "")


def has_prefixed_label(line: str) -> bool:
    return bool(_PREFIXED_LABEL.search(line)) and not is_json_object(line)


def _prefixed_records(path: Path) -> Iterator[_Record]:
    for number, line in read_lines(path):
        labels = _PREFIXED_LABEL.findall(line)
        if len(labels) > 1:
            raise InputError(f"{path}, line {number}: {len(labels)} labels; give each text one")
        if line.strip():
            values = (_PREFIXED_LABEL.sub("", line), next(iter(labels), None))
            yield _Record(number, (), values, Columns(text=0, label=1))


def _json_records(path: Path, flags: ColumnFlags, target: Target) -> Iterator[_Record]:
    for number, fields in read_jsonl(path):
        header = tuple(fields)
        columns = named_columns(header, flags, target.names, f"{path}, line {number}")
        if columns.text is None:
            raise InputError(
                f"{path}, line {number}: no `text` among the fields ({', '.join(header):.200}); "
                "name it with --text_column"
            )
        yield _Record(number, header, tuple(fields.values()), columns)


def _table_records(path: Path, flags: ColumnFlags, target: Target) -> Iterator[_Record]:
    table = text_table(read_lines(path), str(path), flags)
    if not table.rows:
        return
    columns = find_columns(table, str(path), flags, target.names, target.find_column)
    if table.header and columns.label is None and target.is_sure:
        unread = {at: cells for at, cells in samples_of(table).items() if at not in vars(columns).values()}
        if (at := target.find_column(unread)) is not None:
            raise InputError(
                f"{path}: no `label` column, but {table.header[at]!r} holds labels; "
                "name it with --label_column"
            )
    for row in table.rows:
        yield _Record(row.line, table.header or (), row.cells, columns)


def _placed(record: _Record, path: Path) -> SourcedExample:
    place, columns = f"{path}, line {record.line}", record.columns

    def value(at: int | None) -> Any:
        return None if at is None else record.values[at]

    def text(at: int | None, what: str) -> str:
        if not (found := checked_text(value(at), what, place).strip()):
            raise InputError(f"{place}: {what} is empty; fill it or remove the row")
        return found

    example = Example(
        checked_id(value(columns.id), f"{path.name}:{record.line}", place),
        text(columns.text, "the text"),
        _spelling(value(columns.label), place),
        None if columns.text_pair is None else text(columns.text_pair, "the second text"),
    )
    document = value(columns.document)
    return SourcedExample(example, place, None if document is None else str(document))


def _spelling(label: Any, place: str) -> str | None:
    if isinstance(label, list) and len(label) == 1:  # as annotation tools export it
        label = label[0]
    if isinstance(label, list | dict):
        raise InputError(f"{place}: the label is {json.dumps(label):.60}; give each text one label")
    if label is None or isinstance(label, str):
        return (label or "").strip() or None
    return json.dumps(label)


def _no_label_column(record: _Record, path: Path, flags: ColumnFlags) -> InputError:
    missing = f"no --label_column={flags.label}" if flags.label else "no label or score"
    among = f" among {', '.join(record.header):.200}" if record.header else ""
    return InputError(
        f"{path}, line {record.line}: {missing}{among}; name its column with --label_column "
        "(only the test set may do without)"
    )
