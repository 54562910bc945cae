"""Splits lines into rows of cells, undoing quoting."""

import csv
import re
from collections.abc import Iterator, Sequence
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


def csv_rows(lines: Sequence[tuple[int, str]], separator: str, name: str) -> Iterator[Row]:
    """Comma and semicolon files cannot do without quoting, so theirs has to be right."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    texts = (text + "\n" for _, text in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    start = 0
    try:
        for cells in reader:
            yield _row(lines[start][0], cells)
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f"{name}, line {lines[start][0]}: a quoted cell is not closed properly; "
            'put the whole cell in quotes and write each " inside it as ""'
        ) from None


def tsv_rows(lines: Sequence[tuple[int, str]], width: int) -> Iterator[Row]:
    """Spreadsheets quote TSV cells and scripts do not, so a `"` counts as quoting only where that fits.

    The `csv` module cannot do this: to it, a text that starts with `"` runs on over the following rows.
    """
    start = 0
    while start < len(lines):
        number, text = lines[start]
        end = _end_of_row(lines, start, width) if '"' in text else start + 1
        cells = split_tsv("\n".join(line for _, line in lines[start:end]))
        if len(cells) != width and text.count("\t") + 1 == width:
            cells = text.split("\t")
        yield _row(number, cells)
        start = end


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


def _end_of_row(lines: Sequence[tuple[int, str]], start: int, width: int) -> int:
    """A quoted cell may hold line breaks, but two lines that are each a full row are never joined."""
    parts = [lines[start][1]]
    if not _OPEN_QUOTE.search(parts[0]):
        return start + 1
    full_rows = int(parts[0].count("\t") + 1 >= width)
    for index in range(start + 1, len(lines)):
        text = lines[index][1]
        parts.append(text)
        full_rows += text.count("\t") + 1 >= width
        if full_rows > 1:
            break
        if _CLOSING_QUOTE.match(text):
            joined = "\n".join(parts)
            if len(split_tsv(joined)) == width and not _opens_another_cell(joined):
                return index + 1
    return start + 1


def _opens_another_cell(text: str) -> bool:
    return text.count('"') % 2 == 1


def _row(line: int, cells: Sequence[str]) -> Row:
    return Row(line, tuple(cell.strip() for cell in cells))
