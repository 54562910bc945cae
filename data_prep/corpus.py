"""Streams a corpus as documents, whatever the format of its files."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from charbert_tf.errors import InputError
from charbert_tf.files.json_files import parse_jsonl
from charbert_tf.files.text import read_lines
from data_prep.corpus_files import find_files
from data_prep.corpus_formats import DESCRIPTIONS, LONGEST_LIKELY_SENTENCE, guess_format
from data_prep.passages import cut_to_size, paragraphs, split_sentences

__all__ = [
    "INPUT_FORMATS",
    "MAX_DOCUMENT_CHARACTERS",
    "Document",
    "find_files",
    "read_documents",
    "sentences",
]

logger = logging.getLogger(__name__)

INPUT_FORMATS = ("auto", *DESCRIPTIONS)
MAX_DOCUMENT_CHARACTERS = 200_000

_HEAD_LINES = 200
_HEAD_CHARACTERS = 100_000

# A document as its lazily read passages, and whether they are sentences. Read one to its end before the next.
_Source = tuple[Iterable[str], bool]


@dataclass(frozen=True)
class Document:
    """A document or, to bound memory, a piece of a long one. Pieces follow each other and share a number."""

    number: int  # from 0, over the whole corpus
    passages: list[str]  # sentences if `is_split`, else paragraphs
    is_split: bool


def sentences(document: Document, language: str) -> list[str]:
    """Kept apart from reading so that worker processes can share the splitting."""
    if document.is_split:
        return document.passages
    return [sentence for passage in document.passages for sentence in split_sentences(passage, language)]


def read_documents(
    paths: Iterable[Path],
    *,
    input_format: str,
    text_field: str,
    document_sentences: int | None,
    skipped: Counter[str],
    language: str = "en",
) -> Iterator[Document]:
    """Yields no empty document: what holds no text is counted in `skipped`, by reason.

    `document_sentences` ignores the input's boundaries and makes a document of every so many sentences.
    """
    if input_format not in INPUT_FORMATS:
        raise InputError(f"--input_format={input_format} is unknown; use one of {', '.join(INPUT_FORMATS)}")
    if document_sentences is not None and document_sentences < 1:
        raise InputError(f"--document_sentences={document_sentences}: give a positive number")
    documents = _documents(
        _sources(paths, input_format, text_field, language, skipped), input_format == "auto"
    )
    if document_sentences is None:
        return documents
    every_sentence = (sentence for document in documents for sentence in sentences(document, language))
    runs = (
        itertools.chain([first], itertools.islice(every_sentence, document_sentences - 1))
        for first in every_sentence
    )
    return _documents(((run, True) for run in runs), is_guessed=False)


def _documents(sources: Iterable[_Source], is_guessed: bool) -> Iterator[Document]:
    for number, (passages, is_split) in enumerate(sources):
        for piece in _pieces(passages):
            # The guess saw only the file's start, and paragraphs may follow.
            is_doubtful = is_guessed and max(map(len, piece)) > LONGEST_LIKELY_SENTENCE
            yield Document(number, piece, is_split and not is_doubtful)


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
    yield piece


def _sources(
    paths: Iterable[Path], input_format: str, text_field: str, language: str, skipped: Counter[str]
) -> Iterator[_Source]:
    guesses: Counter[str] = Counter()
    for path in paths:
        # The head is put back rather than read twice, since the file may be a pipe.
        rest = itertools.dropwhile(lambda line: not line[1].strip(), read_lines(path))
        head = list(_head(rest))
        if not head:
            skipped["empty files"] += 1
            continue
        chosen = input_format
        if chosen == "auto":
            chosen = guess_format(path, [text.strip() for _, text in head], language)
            guesses[chosen] += 1
            if guesses[chosen] == 1:
                logger.info("Reading %s as --input_format=%s: %s.", path, chosen, DESCRIPTIONS[chosen])
        lines = itertools.chain(head, rest)
        if chosen == "jsonl":
            yield from _jsonl_sources(lines, str(path), text_field, skipped)
            continue
        blocks = itertools.groupby((text.strip() for _, text in lines), key=bool)
        for block in (block for has_text, block in blocks if has_text):
            yield (block, True) if chosen == "sentences" else (paragraphs(block), False)
    if guesses.total() > len(guesses):
        counts = ", ".join(f"{count} as {guess}" for guess, count in guesses.items())
        logger.info("Read %d files: %s.", guesses.total(), counts)


def _head(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    size = 0
    for number, text in itertools.islice(lines, _HEAD_LINES):
        yield number, text
        size += len(text)
        if size > _HEAD_CHARACTERS:
            return


def _jsonl_sources(
    lines: Iterable[tuple[int, str]], name: str, text_field: str, skipped: Counter[str]
) -> Iterator[_Source]:
    for number, record in parse_jsonl(lines, name):
        if text_field not in record:
            fields = ", ".join(itertools.islice(record, 20)) or "none"
            raise InputError(
                f"{name}, line {number}: no field {text_field!r} (its fields: {fields}); "
                "name the one with the text in --text_field"
            )
        text = record[text_field]
        if text is not None and not isinstance(text, str):
            raise InputError(
                f"{name}, line {number}: field {text_field!r} is not a string ({str(text)[:40]}); "
                "make it one, or name another in --text_field"
            )
        if text and text.strip():
            yield paragraphs(re.split(r"\r\n|\r|\n", text)), False
        else:
            skipped["lines with empty text"] += 1
