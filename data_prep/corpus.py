"""Streams a corpus as documents, whatever the format of its files."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from charbert_tf.errors import InputError
from charbert_tf.settings.data import INPUT_FORMATS, CorpusSettings
from data_prep.corpus_files import Text, texts_in
from data_prep.corpus_formats import LONGEST_LIKELY_SENTENCE, guess_format
from data_prep.formats import READERS
from data_prep.formats.source import Form, Reading, Source
from data_prep.formats.wikipedia import prose_of
from data_prep.passages import cut_to_size, split_sentences
from data_prep.placeholders import replace_placeholders

log = logging.getLogger(__name__)

MAX_DOCUMENT_CHARACTERS = 200_000
BROKEN_FILES = "broken files"

_HEAD_LINES = 200
_HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Document:
    """A document or, to bound memory, a piece of a long one. Pieces follow each other and share a number.

    Its methods are the slow part of reading, kept apart so that worker processes can share them.
    """

    number: int
    passages: list[str]
    form: Form

    def plain_passages(self) -> list[str]:
        return prose_of("".join(self.passages)) if self.form == "wikitext" else self.passages

    def sentences(self, language: str) -> list[str]:
        if self.form == "sentences":
            return self.passages
        return [found for passage in self.plain_passages() for found in split_sentences(passage, language)]


def read_documents(
    paths: Iterable[Path], settings: CorpusSettings, skipped: Counter[str], first_number: int = 0
) -> Iterator[Document]:
    """Yields no empty document: what holds no text is counted in `skipped`, by reason."""
    return _Reader(settings, skipped, first_number).documents(paths)


def regrouped(
    documents: Iterable[Document], size: int, language: str, first_number: int
) -> Iterator[Document]:
    """Ignores the documents' boundaries, and makes one of every `size` sentences."""
    sentences = (sentence for document in documents for sentence in document.sentences(language))
    for number, first in enumerate(sentences, first_number):
        run = itertools.chain([first], itertools.islice(sentences, size - 1))
        yield from (Document(number, piece, "sentences") for piece in _pieces(run))


class _Reader:
    def __init__(self, settings: CorpusSettings, skipped: Counter[str], first_number: int) -> None:
        self._settings, self._skipped = settings, skipped
        self._numbers = itertools.count(first_number)
        self._guesses: Counter[str] = Counter()
        self._placeholders = 0

    def documents(self, paths: Iterable[Path]) -> Iterator[Document]:
        for path in paths:
            for text in texts_in(path, self._skipped, self._guard):
                with self._guard():
                    for source in self._sources(text):
                        yield from self._in_pieces(source)
        if self._guesses.total() > len(self._guesses):
            counts = ", ".join(f"{count:,} as {guess}" for guess, count in self._guesses.items())
            log.info("Read %s files: %s.", f"{self._guesses.total():,}", counts)
        if self._placeholders and self._settings.placeholders == "keep":
            log.info("Kept %d of [**...**] and ___; see --placeholders.", self._placeholders)
        elif self._placeholders:
            self._skipped["placeholders"] += self._placeholders

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self._settings.skip_broken_files:
                raise InputError(f"{error} (--skip_broken_files goes on without it)") from None
            log.warning("skipping the rest of %s", error)
            self._skipped[BROKEN_FILES] += 1

    def _sources(self, text: Text) -> Iterator[Source]:
        # The head is put back rather than read twice, since an archive cannot go back.
        rest = itertools.dropwhile(lambda line: not line[1].strip(), text.lines)
        if not (head := list(_head(rest))):
            self._skipped["empty files"] += 1
            return
        chosen = self._settings.input_format
        if chosen == "auto":
            chosen = guess_format(text.path, [line.strip() for _, line in head], self._settings.language)
            self._guesses[chosen] += 1
            if self._guesses[chosen] == 1:
                log.info("Reading %s as --input_format=%s: %s.", text.path, chosen, INPUT_FORMATS[chosen])
        reading = Reading(itertools.chain(head, rest), str(text.path), self._settings, self._skipped)
        before, is_empty = self._skipped.total(), True
        for source in READERS[chosen](reading):
            is_empty = False
            yield source
        if is_empty and self._skipped.total() == before:
            self._skipped["files without documents"] += 1
            if_many = {"if_many": "files hold no document"}
            log.warning("%s holds no document as --input_format=%s", text.path, chosen, extra=if_many)

    def _in_pieces(self, source: Source) -> Iterator[Document]:
        number, is_empty = next(self._numbers), True
        if source.form == "wikitext":  # markup cannot be cut; MediaWiki keeps a page under 2 MB
            pieces: Iterable[list[str]] = filter(any, [list(source.passages)])
        else:
            pieces = _pieces(map(self._without_placeholders, source.passages))
        for piece in pieces:
            form, is_empty = source.form, False
            is_guess = form == "sentences" and self._settings.input_format == "auto"
            # The guess saw only the file's start, and paragraphs may follow.
            if is_guess and max(map(len, piece)) > LONGEST_LIKELY_SENTENCE:
                form = "paragraphs"
            yield Document(number, piece, form)
        if is_empty:
            self._skipped["empty documents"] += 1

    def _without_placeholders(self, passage: str) -> str:
        passage, count = replace_placeholders(passage, self._settings.placeholders)
        self._placeholders += count
        return passage


def _pieces(passages: Iterable[str]) -> Iterator[list[str]]:
    piece: list[str] = []
    size = 0
    for whole in passages:
        for passage in cut_to_size(whole, MAX_DOCUMENT_CHARACTERS):
            if size + len(passage) > MAX_DOCUMENT_CHARACTERS:
                yield piece
                piece, size = [], 0
            piece.append(passage)
            size += len(passage)
    if piece:
        yield piece


def _head(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    size = 0
    for number, text in itertools.islice(lines, _HEAD_LINES):
        yield number, text
        size += len(text)
        if size > _HEAD_CHARACTERS:
            return
