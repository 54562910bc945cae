"""JSONL and tables, such as MIMIC's notes: a record a document."""

import itertools
import re
from collections.abc import Iterator

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import parse_jsonl
from charbert_tf.io.tables import Table, stream_table
from data_prep.formats.source import Reading, Source
from data_prep.formats.wikipedia import unescaped
from data_prep.passages import paragraphs

_CURE = "name the one with the text in --text_field"


def read_jsonl(reading: Reading) -> Iterator[Source]:
    wanted = reading.settings.text_field
    for number, record in parse_jsonl(reading.lines, reading.name):
        field = next((name for name in wanted if name in record), None)
        field = field or next((key for name in wanted for key in record if key.lower() == name.lower()), None)
        if field is None:
            fields = ", ".join(itertools.islice(record, 20)) or "none"
            raise InputError(
                f"{reading.name}, line {number}: no field {_either(wanted)} (its fields: {fields}); {_CURE}"
            )
        text = record[field]
        if text is not None and not isinstance(text, str):
            raise InputError(
                f"{reading.name}, line {number}: field {field!r} is not a string ({str(text)[:40]}); "
                "make it one, or name another in --text_field"
            )
        if not (text and text.strip()):
            reading.skipped["lines with empty text"] += 1
            continue
        is_wikiextractors = "?curid=" in str(record.get("url"))
        yield _document(unescaped(text) if is_wikiextractors else text)


def read_table(reading: Reading) -> Iterator[Source]:
    wanted = reading.settings.text_field
    header, rows = stream_table(reading.lines, reading.name, wanted, fewest_names=1)
    columns = Table(header, [])
    if (column := columns.column(wanted)) is None:
        first = next(rows, None)
        found = f", line {first.line}: in {', '.join(first.cells)!r:.200}" if first else ":"
        raise InputError(f"{reading.name}{found} there is no column {_either(wanted)}; {_CURE}")
    withdrawn = columns.column(["ISERROR"])  # MIMIC-III's mark on a note that a physician found wrong
    for row in rows:
        if withdrawn is not None and row.cells[withdrawn] in ("1", "1.0"):
            reading.skipped["notes marked ISERROR"] += 1
        elif not row.cells[column]:
            reading.skipped["rows with empty text"] += 1
        else:
            yield _document(row.cells[column])


def _document(text: str) -> Source:
    return Source(paragraphs(re.split(r"\r\n|\r|\n", text)))


def _either(names: tuple[str, ...]) -> str:
    return " or ".join(map(repr, names))
