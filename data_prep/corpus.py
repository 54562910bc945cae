"""Streams a corpus as documents, whatever the format of its files."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from charbert_tf.errors import InputError, MissingExtraError
from charbert_tf.settings.data import INPUT_FORMATS, CorpusSettings
from charbert_tf.text.sentences import split_sentences
from data_prep.corpus_files import Text, texts_in
from data_prep.formats import CORPUS_FORMATS, MAX_SENTENCE_CHARACTERS, check_root_tag, detect_format
from data_prep.formats.base import CorpusFile, Form, RawDocument
from data_prep.formats.wikipedia import prose_of
from data_prep.passages import replace_placeholders, split_to_size

log = logging.getLogger(__name__)

MAX_DOCUMENT_CHARACTERS = 200_000
BROKEN_FILES = "broken files"

_HEAD_LINES = 200
_HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Document:
    """A document or, to bound memory, a piece of a long one. The pieces share a number.

    Removing markup and splitting sentences are slow, so they are methods that the worker processes call.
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
    """Files and records without text are left out, and counted in `skipped` by reason."""
    return _Reader(settings, skipped, first_number).documents(paths)


def regroup(documents: Iterable[Document], size: int, language: str, first_number: int) -> Iterator[Document]:
    """Ignores the documents' boundaries, and makes a document of every `size` sentences."""
    sentences = (sentence for document in documents for sentence in document.sentences(language))
    for number, first in enumerate(sentences, first_number):
        run = itertools.chain([first], itertools.islice(sentences, size - 1))
        yield from (Document(number, piece, "sentences") for piece in _pieces(run))


class _Reader:
    def __init__(self, settings: CorpusSettings, skipped: Counter[str], first_number: int) -> None:
        self._settings, self._skipped = settings, skipped
        self._numbers = itertools.count(first_number)
        self._detected: Counter[str] = Counter()
        self._placeholders = 0

    def documents(self, paths: Iterable[Path]) -> Iterator[Document]:
        for path in paths:
            for text in texts_in(path, self._skipped, self._handling_broken_file):
                with self._handling_broken_file():
                    for raw in self._raw_documents(text):
                        yield from self._in_pieces(raw)
        if self._detected.total() > len(self._detected):
            counts = ", ".join(f"{count:,} as {name}" for name, count in self._detected.items())
            log.info("Read %s files: %s.", f"{self._detected.total():,}", counts)
        if self._placeholders and self._settings.placeholders == "keep":
            log.info(
                "Kept %d de-identification placeholders ([**...**] or ___); see --placeholders.",
                self._placeholders,
            )
        elif self._placeholders:
            self._skipped["placeholders"] += self._placeholders

    @contextmanager
    def _handling_broken_file(self) -> Iterator[None]:
        try:
            yield
        except MissingExtraError:
            raise
        except InputError as error:
            if not self._settings.skip_broken_files:
                raise InputError(f"{error} (--skip_broken_files skips such files)") from None
            log.warning("skipping the rest of %s", error)
            self._skipped[BROKEN_FILES] += 1

    def _raw_documents(self, text: Text) -> Iterator[RawDocument]:
        # The first lines are kept rather than read twice, since an archive is streamed and cannot seek.
        rest = itertools.dropwhile(lambda line: not line[1].strip(), text.lines)
        if not (head := list(_head(rest))):
            self._skipped["empty files"] += 1
            return
        input_format, first_lines = self._settings.input_format, [line.strip() for _, line in head]
        if input_format == "auto":
            input_format = detect_format(text.path, first_lines, self._settings.language)
            self._detected[input_format] += 1
            if self._detected[input_format] == 1:
                log.info(
                    "Reading %s as --input_format=%s: %s.",
                    text.path,
                    input_format,
                    INPUT_FORMATS[input_format],
                )
        lines, settings = itertools.chain(head, rest), self._settings
        file = CorpusFile(lines, str(text.path), self._skipped, settings.text_field, settings.full_text)
        before, is_empty = self._skipped.total(), True
        for raw in CORPUS_FORMATS[input_format].read(file):
            is_empty = False
            yield raw
        if is_empty and self._skipped.total() == before:
            check_root_tag(text.path, first_lines, input_format)
            self._skipped["files without documents"] += 1
            if_many = {"if_many": "files hold no document"}
            log.warning("%s holds no document as --input_format=%s", text.path, input_format, extra=if_many)

    def _in_pieces(self, raw: RawDocument) -> Iterator[Document]:
        number, is_empty = next(self._numbers), True
        if raw.form == "wikitext":  # markup cannot be split; MediaWiki keeps a page under 2 MB
            pieces: Iterable[list[str]] = filter(any, [list(raw.passages)])
        else:
            pieces = _pieces(map(self._without_placeholders, raw.passages))
        for piece in pieces:
            form, is_empty = raw.form, False
            was_detected = form == "sentences" and self._settings.input_format == "auto"
            # The format was detected from the start of the file only, and paragraphs may follow.
            if was_detected and max(map(len, piece)) > MAX_SENTENCE_CHARACTERS:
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
        for passage in split_to_size(whole, MAX_DOCUMENT_CHARACTERS):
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
