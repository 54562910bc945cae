"""Splits lines into rows of cells, undoing quoting."""

import copy
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from charbert_tf.errors import InputError
from charbert_tf.files.text import MAX_LINE_CHARACTERS

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)" *(?=\t|\Z)')
_OPEN_QUOTE = re.compile(r'(?:\A|\t)"(?:[^"]|"")*+\Z')
_CLOSING_QUOTE = re.compile(r'(?:[^"]|"")*+"')


@dataclass(frozen=True)
class Row:
    line: int  # where the row starts
    cells: tuple[str, ...]  # without surrounding spaces


def csv_rows(lines: Iterable[tuple[int, str]], separator: str, name: str) -> Iterator[Row]:
    """Comma and semicolon files cannot do without quoting, so theirs has to be right."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    start = 0  # the first line of the row being read; 0 between rows

    def texts() -> Iterator[str]:
        nonlocal start
        quotes = 0  # in the row so far
        for number, text in lines:
            quotes = quotes * bool(start) + text.count('"')
            start = start or number
            # The csv module refuses a space after a row's last closing quote.
            yield (text if quotes % 2 else text.rstrip(" ")) + "\n"

    try:
        for cells in csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=True):
            yield _row(start, cells)
            start = 0
    except csv.Error:
        raise InputError(
            f"{name}, line {start}: a quoted cell is not closed properly; "
            'put the whole cell in quotes and write each " inside it as ""'
        ) from None


def tsv_rows(lines: Iterable[tuple[int, str]], width: int, is_csv: bool) -> Iterator[Row]:
    """Spreadsheets quote TSV cells and scripts do not, so a `"` counts as quoting only where that fits.

    The `csv` module cannot do this: to it, a text that starts with `"` runs on over the following rows.
    `is_csv` is for a CSV file of one column, which shows no separator, and whose every line looks like a row.
    """
    [rest] = itertools.tee(lines, 1)  # a copy of it looks ahead
    for number, text in rest:
        more = _further_lines(text, copy.copy(rest), width, is_csv) if '"' in text else 0
        cells = split_tsv("\n".join([text, *(line for _, line in itertools.islice(rest, more))]))
        if len(cells) != width and text.count("\t") + 1 == width:
            cells = text.split("\t")
        yield _row(number, cells)


def split_tsv(text: str) -> list[str]:
    """Unquotes the cells that are quoted from end to end, and leaves every other `"` as it is."""
    if '"' not in text:
        return text.split("\t")
    cells = []
    start = 0
    while start <= len(text):
        if quoted := _QUOTED_CELL.match(text, start):
            cells.append(quoted[1].replace('""', '"'))
            end = quoted.end()
        else:
            end = tab if (tab := text.find("\t", start)) >= 0 else len(text)
            cells.append(text[start:end])
        start = end + 1
    return cells


def _further_lines(first: str, following: Iterable[tuple[int, str]], width: int, is_csv: bool) -> int:
    """A quoted cell may hold line breaks, but two full rows of a TSV are never joined."""
    if not _OPEN_QUOTE.search(first):
        return 0
    parts, full_rows = [first], int(first.count("\t") + 1 >= width)
    for _, text in following:
        parts.append(text)
        full_rows += text.count("\t") + 1 >= width
        if full_rows > 1 and not is_csv:
            break
        if _CLOSING_QUOTE.match(text):
            joined = "\n".join(parts)
            if is_csv:
                return len(parts) - 1 if _QUOTED_CELL.fullmatch(joined) else 0
            if len(split_tsv(joined)) == width and not _opens_another_cell(joined):
                return len(parts) - 1
    return 0


def _opens_another_cell(text: str) -> bool:
    return text.count('"') % 2 == 1


def _row(line: int, cells: Sequence[str]) -> Row:
    return Row(line, tuple(cell.strip() for cell in cells))
