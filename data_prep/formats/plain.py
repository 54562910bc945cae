"""Plain text: one sentence per line, running text, or one document per file."""

import itertools
from collections.abc import Iterator

from data_prep.formats.base import CorpusFile, RawDocument
from data_prep.passages import paragraphs


def read_sentences(file: CorpusFile) -> Iterator[RawDocument]:
    return (RawDocument(block, "sentences") for block in _blocks(file))


def read_text(file: CorpusFile) -> Iterator[RawDocument]:
    return (RawDocument(paragraphs(block)) for block in _blocks(file))


def read_document(file: CorpusFile) -> Iterator[RawDocument]:
    yield RawDocument(paragraphs(text for _, text in file.lines))


def _blocks(file: CorpusFile) -> Iterator[Iterator[str]]:
    runs = itertools.groupby((text.strip() for _, text in file.lines), key=bool)
    return (run for has_text, run in runs if has_text)
