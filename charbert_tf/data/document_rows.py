"""Documents from the rows of a table or the objects of a JSONL file, such as a list of abstracts."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from charbert_tf.data.columns import WORD_NAMES, ColumnFlags, named_columns, position
from charbert_tf.data.documents import Document
from charbert_tf.data.examples import checked_id, checked_text
from charbert_tf.data.formats import table
from charbert_tf.data.requests import to_request
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import parse_jsonl

log = logging.getLogger(__name__)

# The longer names are those in the exports of Web of Science, Scopus and Zotero.
_TITLE_NAMES = ("title", "article title")
_ABSTRACT_NAMES = ("abstract", "abstract note", "abstract text")
_ARTICLE_ID_NAMES = ("pubmed id", "pmcid", "doi")


class _Layout(NamedTuple):
    """Positions among the columns or fields."""

    texts: tuple[int, ...]  # the text's, or the title's and the abstract's; empty if there is no text
    second_text: int | None
    id: int | None


def table_documents(lines: Iterable[tuple[int, str]], name: str, flags: ColumnFlags) -> Iterator[Document]:
    sample, rows = table.sample_table(lines, name, flags, _TITLE_NAMES + _ABSTRACT_NAMES + _ARTICLE_ID_NAMES)
    if not sample.rows:
        return
    if sample.header and (layout := _named_layout(sample.header, flags, name)).texts:
        table.report_unread(sample, name, [*layout.texts, layout.second_text, layout.id])
    else:  # this detects the columns if there is no header, and otherwise says that the text is missing
        columns = table.find_columns(sample, name, flags)
        layout = _Layout((columns.text or 0,), columns.text_pair, columns.id)
    for row in rows:
        yield _document(row.cells, layout, name, row.line)


def jsonl_documents(lines: Iterable[tuple[int, str]], name: str, flags: ColumnFlags) -> Iterator[Document]:
    with_entities = 0
    for number, record in parse_jsonl(lines, name):
        place, header, values = f"{name}, line {number}", tuple(record), list(record.values())
        with_entities += position(header, ("entities",)) is not None
        layout = _named_layout(header, flags, place)
        if not layout.texts:  # it has words in place of a text, or else this says that the text is missing
            at = position(header, WORD_NAMES)
            fields = record if at is None else {"words": values[at]}
            values.append(to_request(fields, place, "", pairs=False).example.text)
            layout = layout._replace(texts=(len(header),))
        yield _document(values, layout, name, number)
    if with_entities:
        log.info(
            "%s: lines whose `entities` were not read, as the tagger finds them: %d.", name, with_entities
        )


def _named_layout(header: tuple[str, ...], flags: ColumnFlags, place: str) -> _Layout:
    columns = named_columns(header, flags, (), place)
    title, abstract = position(header, _TITLE_NAMES), position(header, _ABSTRACT_NAMES)
    texts: tuple[int, ...] = () if columns.text is None else (columns.text,)
    second_text = columns.text_pair
    if flags.text is None and abstract is not None and (title is not None or not texts):
        texts, second_text = (abstract,) if title is None else (title, abstract), None
    ids = (columns.id, columns.document, position(header, _ARTICLE_ID_NAMES))
    return _Layout(texts, second_text, next((at for at in ids if at is not None), None))


def _document(values: Sequence[Any], layout: _Layout, name: str, line: int) -> Document:
    place = f"{name}, line {line}"
    if layout.second_text is not None and values[layout.second_text] not in (None, ""):
        raise InputError(
            f"{place}: a document is one text, but there is a second; remove it, "
            "or name the two `title` and `abstract` to have them joined"
        )
    parts = (
        checked_text(values[at], "the text", place) for at in layout.texts if not _is_missing(values[at])
    )
    id = None if layout.id is None or _is_missing(values[layout.id]) else values[layout.id]
    return Document(checked_id(id, str(line), place), " ".join(filter(None, parts)), place=place)


def _is_missing(value: Any) -> bool:
    """Many articles have no abstract. pandas gives NaN for it."""
    return value is None or (isinstance(value, float) and math.isnan(value))
