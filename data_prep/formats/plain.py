"""Text without markup."""

import itertools
from collections.abc import Iterator

from data_prep.formats.source import Reading, Source
from data_prep.passages import paragraphs


def read_sentences(reading: Reading) -> Iterator[Source]:
    return (Source(block, "sentences") for block in _blocks(reading))


def read_text(reading: Reading) -> Iterator[Source]:
    return (Source(paragraphs(block)) for block in _blocks(reading))


def read_document(reading: Reading) -> Iterator[Source]:
    yield Source(paragraphs(text for _, text in reading.lines))


def _blocks(reading: Reading) -> Iterator[Iterator[str]]:
    runs = itertools.groupby((text.strip() for _, text in reading.lines), key=bool)
    return (run for has_text, run in runs if has_text)
