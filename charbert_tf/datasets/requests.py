"""The input of predict, embed and fill_mask: a file or standard input -> requests, as they arrive."""

import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from charbert_tf.datasets.column_names import Flags
from charbert_tf.datasets.file_formats import format_by_name, is_json_object
from charbert_tf.datasets.request_items import Request, to_request
from charbert_tf.datasets.table_columns import find_columns, text_table
from charbert_tf.errors import InputError
from charbert_tf.files.json_files import parse_jsonl
from charbert_tf.files.text import read_lines, read_stream_lines
from charbert_tf.settings.data import ColumnSettings

_Lines = Iterator[tuple[int, str]]


def read_requests(name: str, input_format: str, columns: ColumnSettings, pairs: bool) -> Iterator[Request]:
    """`name` is a path or "-". Only a table is read whole before its first request comes."""
    if input_format == "words" and pairs:
        raise InputError("--input_format=words: this model takes two texts; use text, jsonl or table")
    is_piped = name == "-"
    name = "standard input" if is_piped else name
    lines = read_stream_lines(sys.stdin.buffer, name) if is_piped else read_lines(Path(name))
    if input_format == "auto":
        input_format, lines = _evident_format(name, lines, may_wait=not is_piped)

    if input_format == "table":
        yield from _table_requests(lines, name, columns, pairs)
    elif input_format == "jsonl":
        for number, record in parse_jsonl(lines, name):
            yield to_request(record, f"{name}, line {number}", str(number), pairs, columns)
    else:
        for number, line in lines:
            place = f"{name}, line {number}"
            item = re.findall(r"[^ \t]+", line) if input_format == "words" else line
            yield to_request(_two_texts(line, place) if pairs else item, place, str(number), pairs)


def _evident_format(name: str, lines: _Lines, may_wait: bool) -> tuple[str, _Lines]:
    if by_name := format_by_name(name):
        return by_name, lines
    seen = []
    for number, line in lines:
        seen.append((number, line))
        if line.strip() or not may_wait:
            break
    return "jsonl" if seen and is_json_object(seen[-1][1]) else "text", itertools.chain(seen, lines)


def _two_texts(line: str, place: str) -> list[str]:
    texts = line.split("\t") if line.strip() else ["", ""]
    if len(texts) != 2:
        raise InputError(
            f"{place}: this model takes two texts with one tab between them, "
            f"but the line has {len(texts) - 1} tabs; mend it, or use --input_format=table or jsonl"
        )
    return texts


def _table_requests(
    lines: Iterable[tuple[int, str]], name: str, names: ColumnSettings, pairs: bool
) -> Iterator[Request]:
    table = text_table(lines, name, Flags.of(names))
    if not table.rows:
        return
    columns = find_columns(table, name, Flags.of(names))
    positions = {"text": columns.text, "text_pair": columns.text_pair, "id": columns.id}
    for row in table.rows:
        fields = {role: row.cells[at] for role, at in positions.items() if at is not None}
        yield to_request(fields, f"{name}, line {row.line}", str(row.line), pairs)
