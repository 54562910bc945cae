"""Writes rows of results as a CSV or TSV file that Excel opens correctly."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_STARTS = ("=", "+", "-", "@")
_BYTE_ORDER_MARK = "\ufeff"  # Excel needs it to recognise UTF-8


def table_lines(rows: Iterable[dict[str, Any]], path: Path, columns: Sequence[str] = ()) -> Iterator[str]:
    """A header and a line for each row. Given its `columns`, a table without rows still has the header."""
    header = list(columns)
    if header:
        yield _BYTE_ORDER_MARK + _line(header, path)
    for row in rows:
        cells = _cells(row)
        if not header:
            header = list(cells)
            yield _BYTE_ORDER_MARK + _line(header, path)
        if list(cells) != header:
            raise InputError(f"{path}: the result for {row['id']} has other columns; write to a .jsonl file")
        yield _line(cells.values(), path)


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    """A dict gets a column for each key, and a list goes into one cell as JSON."""
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            cells |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            cells[name] = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
    return cells


def _line(cells: Iterable[Any], path: Path) -> str:
    line, separator = io.StringIO(), SEPARATORS[path.suffix.lower()]
    csv.writer(line, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_escape_formula, cells))
    return line.getvalue()


def _escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
