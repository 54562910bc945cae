"""Lines -> paragraphs -> sentences."""

import re
from collections.abc import Iterable, Iterator

import sentencex

MAX_WRAP_WIDTH = 200  # a longer line was not wrapped by an editor: it is a paragraph
_MIN_WRAP_WIDTH = (
    30  # a shorter line is a heading or a paragraph's end, unless the next goes on in lower case
)
_LONG_PARAGRAPH = 20_000

_SENTENCE_END = re.compile(r"[.!?…。！？।؟][\"'”’»)\]」]*\Z")


def split_sentences(paragraph: str, language: str) -> list[str]:
    return [sentence for piece in sentencex.segment(language, paragraph) if (sentence := piece.strip())]


def ends_sentence(line: str) -> bool:
    return bool(_SENTENCE_END.search(line[-8:]))


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Joins hard-wrapped lines. A blank line always ends a paragraph."""
    held: list[str] = []
    size = 0
    for line in map(str.strip, lines):
        if held and not (line and _continues(held[-1], line, size)):
            yield " ".join(held)
            held, size = [], 0
        if line:
            held.append(line)
            size += len(line) + 1
    if held:
        yield " ".join(held)


def cut_to_size(passage: str, limit: int) -> Iterator[str]:
    """Pieces of at most `limit` characters, cut after a full stop if possible, else at a space."""
    start = 0
    while len(passage) - start > limit:
        cuts = (passage.rfind(mark, start + limit // 2, start + limit) + 1 for mark in (". ", "。", " "))
        end = next(filter(None, cuts), start + limit)
        if piece := passage[start:end].strip():
            yield piece
        start = end
    if piece := passage[start:].strip():
        yield piece


def _continues(previous: str, line: str, paragraph_size: int) -> bool:
    # A wrapped file without blank lines must not become one paragraph in memory.
    if paragraph_size > _LONG_PARAGRAPH and (ends_sentence(previous) or paragraph_size > 5 * _LONG_PARAGRAPH):
        return False
    if line[0].islower() and not ends_sentence(previous):
        return True
    # Joining whole sentences does no harm: the splitter parts them again.
    return _MIN_WRAP_WIDTH <= len(previous) <= MAX_WRAP_WIDTH and len(line) <= MAX_WRAP_WIDTH
