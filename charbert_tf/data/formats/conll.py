"""CoNLL files and BLUE's tagging tables: one word per line, and a blank line between sentences."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from charbert_tf.data.columns import ColumnFlags, flagged_columns, mostly, position
from charbert_tf.data.examples import Example
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.data.tag_schemes import entity_type, is_tag, to_iob2
from charbert_tf.errors import InputError
from charbert_tf.io.tables import Row, split_tsv
from charbert_tf.io.text import read_lines

log = logging.getLogger(__name__)

_DOCUMENT_START = "-DOCSTART-"
_WORD_NAMES = ("word", "words", "token", "tokens", "form", "text")
_TAG_NAMES = ("ner", "ner_tag", "ner_tags", "tag", "tags", "label", "labels")
_SAMPLE_ROWS = 1000

_Sentence = tuple[str | None, list[Row]]  # its document, and its lines


def read_file(path: Path, flags: ColumnFlags, split: str) -> RawSplit:
    rows = _unquoted([Row(number, _cells(line)) for number, line in read_lines(path)])
    header = _take_header(rows, path)
    sentences = _without_comments(list(_sentences(rows)), path)
    if not sentences:
        return RawSplit(str(path), [])
    words = [row for _, sentence in sentences for row in sentence]
    _check_column_count(words, path)
    word_at, tag_at = _columns(sentences, header, flags, path)
    if tag_at is None and split != "test":
        raise InputError(
            f"{path}, line {words[0].line}: no column of tags such as O, B-Drug and I-Drug; "
            "give one word per line, then a tab or a space, then its tag"
        )
    if tag_at is None and len(words[0].cells) > 1:
        log.warning("%s: no column holds tags such as O and B-Drug, so it is not scored.", path)
    # BLUE's columns are the word, the document, the word's offset and the tag.
    is_blue = len(words[0].cells) == 4 and all(row.cells[2].isdecimal() for row in words)
    return RawSplit(
        str(path),
        [
            _to_example(sentence, word_at, tag_at, path, sentence[0].cells[1] if is_blue else document)
            for document, sentence in sentences
        ],
    )


def _cells(line: str) -> tuple[str, ...]:
    """Only tabs and ASCII spaces separate columns, so a no-break space can be a word."""
    line = line.rstrip(" \t")
    if "\t" in line:
        return tuple(cell.strip(" ") or cell for cell in re.split("\t+", line))
    return tuple(re.findall("[^ ]+", line))


def _unquoted(rows: list[Row]) -> list[Row]:
    """A CSV writer quotes every cell that has a `"`. If any such cell is unquoted, all quotes are text."""
    quoted = {cell: split_tsv(cell)[0] for row in rows for cell in row.cells if '"' in cell}
    if not quoted or any(plain in (cell, "") for cell, plain in quoted.items()):
        return rows
    return [Row(row.line, tuple(quoted.get(cell, cell) for cell in row.cells)) for row in rows]


def _take_header(rows: list[Row], path: Path) -> tuple[str, ...] | None:
    filled = (at for at, row in enumerate(rows) if row.cells)
    for at in itertools.islice(filled, 10):
        cells = rows[at].cells
        if len(cells) > 1 and is_tag(cells[-1]):
            break
        if None not in (position(cells, _WORD_NAMES), position(cells, _TAG_NAMES)):
            log.info("%s: took line %d for a header; words start below it.", path, rows[at].line)
            del rows[: at + 1]
            return cells
    return None


def _sentences(rows: Sequence[Row]) -> Iterator[_Sentence]:
    document = None
    sentence: list[Row] = []
    for row in [*rows, Row(0, ())]:
        starts_document = bool(row.cells) and row.cells[0].partition(" ")[0] == _DOCUMENT_START
        if row.cells and not starts_document:
            sentence.append(row)
        elif sentence:
            yield document, sentence
            sentence = []
        if starts_document:
            document = f"line {row.line}"


def _without_comments(sentences: list[_Sentence], path: Path) -> list[_Sentence]:
    """`#` can be a word, so a comment must be above a sentence and must not fit the file's columns."""
    widths = Counter(len(row.cells) for _, rows in sentences for row in rows if row.cells[0][:1] != "#")
    width = max(widths, key=widths.__getitem__, default=0)

    def is_comment(row: Row) -> bool:
        fits = len(row.cells) == width and ("=" not in row.cells or is_tag(row.cells[-1]))
        return row.cells[0].startswith("#") and width > 0 and not fits

    kept = [(document, list(itertools.dropwhile(is_comment, rows))) for document, rows in sentences]
    if count := sum(len(rows) for _, rows in sentences) - sum(len(rows) for _, rows in kept):
        log.info("%s: comment lines left out: %d.", path, count)
    return [(document, rows) for document, rows in kept if rows]


def _check_column_count(rows: Sequence[Row], path: Path) -> None:
    [(width, _)] = Counter(len(row.cells) for row in rows).most_common(1)
    for row in rows:
        if len(row.cells) != width:
            raise InputError(
                f"{path}, line {row.line}: most lines have {width} columns but this one has "
                f"{len(row.cells)}; give one word per line, all with tags or none, and tabs between columns"
            )
    if width == 1 and mostly([row.cells[0] for row in rows[:_SAMPLE_ROWS]], re.compile(r".+[,;]O").fullmatch):
        raise InputError(
            f"{path}, line {rows[0].line}: commas and semicolons can be words, so they do not separate "
            "columns; use tabs"
        )


def _columns(
    sentences: Sequence[_Sentence], header: tuple[str, ...] | None, flags: ColumnFlags, path: Path
) -> tuple[int, int | None]:
    """The positions of the word and of its tag."""
    sample = list(itertools.islice((row for _, rows in sentences for row in rows), _SAMPLE_ROWS))
    columns = list(zip(*(row.cells for row in sample), strict=True))
    header = header if header and len(header) == len(columns) else None
    try:
        found = flagged_columns(header, len(columns), ColumnFlags(flags.text, label=flags.label))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None

    tag_at = found.get("label")
    if flags.label is None and len(columns) > 1:
        likely = [at for at, cells in enumerate(columns) if at != found.get("text") and mostly(cells, is_tag)]
        tag_at = position(header or (), _TAG_NAMES)
        tag_at = max(likely, default=None) if tag_at is None else tag_at
    word_at = found.get("text", position(header or (), _WORD_NAMES))
    if word_at is None:
        others = [at for at in range(len(columns)) if at != tag_at] or [0]
        is_numbered = len(others) > 1 and all(cell.isdecimal() for cell in columns[others[0]])
        word_at = others[is_numbered]
    return word_at, tag_at


def _to_example(
    rows: Sequence[Row], word_at: int, tag_at: int | None, path: Path, document: str | None
) -> SourcedExample:
    type_places: dict[str, str] = {}
    for row in rows:
        if not row.cells[word_at]:
            raise InputError(f"{path}, line {row.line}: no word before the tab; add it or remove the line")
        if tag_at is None or row.cells[tag_at] == "O":
            continue
        if not is_tag(tag := row.cells[tag_at]):
            raise InputError(
                f"{path}, line {row.line}: {tag[:80]!r} is not a tag; "
                "write the letter O, or B-, I-, E-, S-, L- or U- before a type"
            )
        if kind := entity_type(tag):
            type_places.setdefault(kind, f"{path}, line {row.line}")
    words = tuple(row.cells[word_at] for row in rows)
    tags = None if tag_at is None else to_iob2(row.cells[tag_at] for row in rows)
    example = Example(f"{path.name}:{rows[0].line}", " ".join(words), words=words, tags=tags)
    return SourcedExample(example, f"{path}, line {rows[0].line}", document, type_places)
