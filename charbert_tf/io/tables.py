"""The one reader of tables: finds the separator and the header, and checks that rows are of one width."""

import copy
import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from charbert_tf.errors import InputError
from charbert_tf.io.text import MAX_LINE_CHARACTERS

_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)" *(?=\t|\Z)')
_OPEN_QUOTE = re.compile(r'(?:\A|\t)"(?:[^"]|"")*+\Z')
_CLOSING_QUOTE = re.compile(r'(?:[^"]|"")*+"')

log = logging.getLogger(__name__)

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma"}  # in order of preference
_SAMPLE_LINES = 200
_MAX_TITLE_ROWS = 10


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


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...] | None
    rows: list[Row]  # all of one width, which is the header's if there is one

    def column(self, names: Iterable[str]) -> int | None:
        """The position of the first of `names` that the header has, whatever its letter case."""
        keys = [_key(cell) for cell in self.header or ()]
        return next((keys.index(_key(name)) for name in names if _key(name) in keys), None)


def parse_table(numbered_lines: Iterable[tuple[int, str]], name: str, column_names: Collection[str]) -> Table:
    """Reads the lines of a tab-, comma- or semicolon-separated file called `name`. Blank rows are not rows.

    A row is the header only if it holds two of `column_names` (or is a single cell that is one of them).
    Nothing is guessed from how a row looks, so a file without a header keeps its first row.
    """
    header, rows = stream_table(numbered_lines, name, column_names)
    return Table(header, list(rows))


def stream_table(
    numbered_lines: Iterable[tuple[int, str]], name: str, column_names: Collection[str], fewest_names: int = 2
) -> tuple[tuple[str, ...] | None, Iterator[Row]]:
    """`parse_table`'s header and rows, for a table of any size. A header has `fewest_names` known names."""
    known = _KnownNames(frozenset(map(_key, column_names)), fewest_names)
    lines = iter(numbered_lines)
    head = _first(lines, _SAMPLE_LINES + 1)
    if head and re.fullmatch(r'"?sep=."?\s*', head[0][1]):  # Excel's hint
        del head[0]
    separator, width = _layout([line for line in head if line[1].strip()][:_SAMPLE_LINES], known)
    lines = itertools.chain(head, lines)
    is_one_csv_column = width == 1 and ".csv" in PurePath(name.lower()).suffixes
    parsed = (
        tsv_rows(lines, width, is_one_csv_column) if separator == "\t" else csv_rows(lines, separator, name)
    )
    rows = (row for row in parsed if any(row.cells))
    top = list(itertools.islice(rows, _SAMPLE_LINES))
    if not top:
        return None, iter(())

    header_at = _find_header(top, known)
    if header_at is None:
        if max(map(_used_width, top)) < width:  # the last columns may be empty throughout
            top += rows
        width = min(width, max(_used_width(row) for row in top if len(row.cells) <= width or row is top[0]))
        if width == 1:
            _refuse_titled_column(top, known.keys, name)
        return None, (_fitted(row, width, name, separator) for row in itertools.chain(top, rows))

    header = top[header_at]
    if header_at:
        log.info("%s: took what is above the header on line %d for a title.", name, header.line)
    _refuse_repeated_names(header, known.keys, name)
    width = _used_width(header)
    body = _without_repeats(header, itertools.chain(top[header_at + 1 :], rows), name)
    return header.cells[:width], (_fitted(row, width, name, separator) for row in body)


class _KnownNames(NamedTuple):
    keys: frozenset[str]
    fewest: int  # in a header


def _first(lines: Iterator[tuple[int, str]], count: int) -> list[tuple[int, str]]:
    """As many lines as hold `count` that are not blank."""
    head = []
    for line in lines:
        head.append(line)
        count -= bool(line[1].strip())
        if not count:
            break
    return head


def _without_repeats(header: Row, rows: Iterable[Row], name: str) -> Iterator[Row]:
    repeats = 0
    for row in rows:
        if row.cells == header.cells:
            repeats += 1
        else:
            yield row
    if repeats:
        log.info("%s: repeats of the header left out: %d.", name, repeats)


def _layout(sample: Sequence[tuple[int, str]], known: _KnownNames) -> tuple[str, int]:
    """The separator and the number of cells in a row: by the header, else by which gives the evenest rows."""
    best, best_count = ("\t", 1), 0
    for separator in _SEPARATORS:
        rows = _sample_rows(sample, separator)
        if (header_at := _find_header(rows, known)) is not None:
            return separator, len(rows[header_at].cells)
        if separator == "\t":
            rows = _joined_tsv_rows(sample) or rows
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        if not widths or widths.total() * 2 < len(rows):
            continue
        # Stray quotes can make two cells look like one, so a tie goes to the width without quoting.
        unquoted = Counter(text.count(separator) + 1 for _, text in sample)
        width = max(widths, key=lambda width: (widths[width], unquoted[width]))
        # Prose is full of commas but has no tabs, so tabs on most lines settle it.
        score = len(sample) if separator == "\t" else widths[width]
        if score > best_count:
            best, best_count = (separator, width), score
    return best


def _sample_rows(sample: Sequence[tuple[int, str]], separator: str) -> list[Row]:
    if separator == "\t":
        rows = [Row(number, tuple(cell.strip() for cell in split_tsv(text))) for number, text in sample]
    else:
        rows = _rows_until_error(sample, separator)
    return [row for row in rows if any(row.cells)]


def _joined_tsv_rows(sample: Sequence[tuple[int, str]]) -> list[Row]:
    """The rows, if quoted cells with line breaks make them all one width and no single line is wider."""
    tabs = {text.count("\t") for _, text in sample}
    if len(tabs) == 1 and min(tabs) > 1:  # each line is a row as it stands
        return []
    rows = [row for row in _rows_until_error(sample, "\t") if any(row.cells)]
    widths = {len(row.cells) for row in rows}
    is_even = len(widths) == 1 and max(tabs) < min(widths)
    return rows if is_even and any("\n" in cell for row in rows for cell in row.cells) else []


def _rows_until_error(sample: Sequence[tuple[int, str]], separator: str) -> list[Row]:
    rows = []
    with suppress(InputError):  # the wrong separator, or a sample that ends inside a cell
        for row in csv_rows(sample, separator, name=""):
            rows.append(row)
    return rows


def _find_header(rows: Sequence[Row], known: _KnownNames) -> int | None:
    for index, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        names = sum(_key(cell) in known.keys for cell in row.cells)
        is_one_column = index == 0 and all(_used_width(other) == 1 for other in rows)
        if names >= (1 if is_one_column else known.fewest):
            # A title is narrower than the table. A row as wide as the header is data, and must not be lost.
            is_under_title = all(_used_width(above) < _used_width(row) for above in rows[:index])
            return index if is_under_title else None
    return None


def _refuse_titled_column(rows: Sequence[Row], known: frozenset[str], name: str) -> None:
    """With one column, a title is as wide as the data."""
    for row in rows[1 : _MAX_TITLE_ROWS + 1]:
        if _key(row.cells[0]) in known:
            raise InputError(
                f"{name}, line {row.line}: {row.cells[0]!r} may be a header under a title; "
                "make the header the first line, or add one"
            )


def _refuse_repeated_names(header: Row, known: frozenset[str], name: str) -> None:
    counts = Counter(map(_key, header.cells))
    for cell in header.cells:
        if _key(cell) in known and counts[_key(cell)] > 1:
            raise InputError(f"{name}, line {header.line}: two columns are named {cell!r}; rename one")


def _fitted(row: Row, width: int, name: str, separator: str) -> Row:
    if len(row.cells) < width or _used_width(row) > width:
        kind = _SEPARATORS[separator]
        cure = "fill in what is missing" if len(row.cells) < width else f"quote any cell that holds a {kind}"
        raise InputError(
            f"{name}, line {row.line}: the table's rows have {width} {kind}-separated cells "
            f"but this one has {len(row.cells)}; {cure}"
        )
    return Row(row.line, row.cells[:width])


def _used_width(row: Row) -> int:
    """Spreadsheets pad rows with empty cells, which do not count."""
    return max(index for index, cell in enumerate(row.cells, start=1) if cell)


def _key(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name.casefold())
