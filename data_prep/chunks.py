"""Deals a stream of documents into chunks: the unit of work, each of which becomes a shard."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from charbert_tf.settings.data import PrepareSettings
from data_prep.corpus import Document

_FEWEST_HELD_OUT = 2  # a random pair takes two documents
_FEWEST_TO_SPARE_SOME = 10


@dataclass
class Chunk:
    held_out: bool
    number: int = 0  # among the chunks of its split
    documents: list[Document] = field(default_factory=list)
    characters: int = 0

    @property
    def name(self) -> str:
        return f"{'held_out' if self.held_out else 'train'}-{self.number:05d}"


def deal(documents: Iterable[Document], settings: PrepareSettings) -> Iterator[Chunk]:
    """Only the text and the settings decide what goes where, never the number of workers."""
    filling = {held_out: Chunk(held_out) for held_out in (False, True)}
    totals = {False: 0, True: 0}
    number, held_out = None, False
    for document in documents:
        if document.number != number:  # the parts of a long document stay on one side
            number, held_out = document.number, _is_held_out(document, settings)
            totals[held_out] += 1
        if filling[held_out].characters >= settings.shard_characters:
            yield filling[held_out]
            filling[held_out] = Chunk(held_out, filling[held_out].number + 1)
        filling[held_out].documents.append(document)
        filling[held_out].characters += sum(map(len, document.passages))

    lacking = _FEWEST_HELD_OUT - totals[True]
    if settings.held_out_fraction and lacking > 0 and totals[False] >= _FEWEST_TO_SPARE_SOME:
        _move_last(filling[False], filling[True], lacking)
    yield from (chunk for chunk in filling.values() if chunk.documents)


def _is_held_out(document: Document, settings: PrepareSettings) -> bool:
    """By a hash of the text, so that copies of a document never stand on both sides."""
    text = "\n".join([str(settings.random_seed), *document.passages])
    digest = hashlib.sha256(text.encode()).digest()
    return int.from_bytes(digest[:8]) < settings.held_out_fraction * 2**64


def _move_last(source: Chunk, target: Chunk, count: int) -> None:
    # Not the first document: an earlier chunk may hold its beginning.
    moving = sorted({document.number for document in source.documents})[1:][-count:]
    target.documents += [document for document in source.documents if document.number in moving]
    source.documents = [document for document in source.documents if document.number not in moving]
