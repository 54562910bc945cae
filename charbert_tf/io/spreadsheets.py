"""Writes rows of results as a table that Excel opens."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA_STARTS = ("=", "+", "-", "@")


def table_lines(rows: Iterable[dict[str, Any]], path: Path) -> Iterator[str]:
    """A header, after the byte-order mark by which Excel knows UTF-8, and a line for each row."""
    header = None
    for row in rows:
        cells = _cells(row)
        if header is None:
            header = list(cells)
            yield "\ufeff" + _line(header, path)
        if list(cells) != header:
            raise InputError(f"{path}: the result for {row['id']} has other columns; write to a .jsonl file")
        yield _line(cells.values(), path)


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    """A dict gets a column for each key, and a list stands in one cell as JSON."""
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            cells |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            cells[name] = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
    return cells


def _line(cells: Iterable[Any], path: Path) -> str:
    line, separator = io.StringIO(), SEPARATORS[path.suffix.lower()]
    csv.writer(line, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_never_a_formula, cells))
    return line.getvalue()


def _never_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
