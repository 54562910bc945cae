"""The input and output types of the corpus readers."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

# What a document's passages are.
Form = Literal["sentences", "paragraphs", "wikitext"]


class CorpusFile(NamedTuple):
    lines: Iterable[tuple[int, str]]  # (line number, line)
    name: str
    skipped: Counter[str]  # the reader counts here the records that have no text, by reason
    text_columns: tuple[str, ...]  # --text_column
    full_text: bool  # --full_text


class RawDocument(NamedTuple):
    """The passages may be read lazily, so consume them all before asking for the next document."""

    passages: Iterable[str]
    form: Form = "paragraphs"
