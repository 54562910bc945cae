"""Puts annotated spans on their text: finds how their offsets were counted, and checks each one's text."""

import bisect
import itertools
import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)

MAX_SHIFT = 20  # in characters; a match further from its offsets is probably another mention

_UTF16 = "count UTF-16 units, as JavaScript does"
# Two letters or digits, of the scripts that put spaces between words.
_WITHIN_WORD = re.compile(r"[^\W_\u0E00-\u0EFF\u2E80-\U0010FFFF]{2}")
_WHITESPACE = re.compile(r"\s+")

Pieces = tuple[tuple[int, int], ...]  # the (start, exclusive end) of each fragment


@dataclass(frozen=True)
class Span:
    """An entity as its file gives it."""

    id: str  # by which relations and messages name it
    pieces: Pieces
    type: str | None
    place: str
    quoted: str | None = None  # its text, if the file repeats it
    concepts: str = ""  # as written, such as `D1,D2`


def in_characters(
    text: str, spans: Sequence[Span], notices: Notices, prefer_utf16: bool = False
) -> list[Span]:
    """Converts the offsets of one text's spans from the way of counting that most of them fit.

    `prefer_utf16` decides a tie, for a tool that is known to count that way.
    """
    best, how, fitting = list(spans), None, sum(_fits(text, span) for span in spans)
    is_quoted = any(span.quoted for span in spans)
    if not spans or (fitting == len(spans) and (is_quoted or not prefer_utf16)):
        return best
    for name, offsets in _ways_of_counting(text, is_quoted):
        converted = [replace(span, pieces=_converted(span.pieces, offsets)) for span in spans]
        count = sum(_fits(text, span) for span in converted)
        if count > fitting or (count == fitting and prefer_utf16 and name == _UTF16):
            best, how, fitting = converted, name, count
    if best != list(spans):
        notices.warn(f"texts whose offsets {how}, converted", f"{spans[0].place}, entity {spans[0].id}")
    return best


def _ways_of_counting(text: str, is_quoted: bool) -> Iterator[tuple[str, Sequence[int]]]:
    """Yields a name, and the offset that each character and the text's end would have."""

    def offsets(widths: Iterator[int]) -> list[int]:
        return list(itertools.accumulate(widths, initial=0))

    if max(text, default="") > "\uffff":
        yield _UTF16, offsets(1 + (character > "\uffff") for character in text)
    if not unicodedata.is_normalized("NFC", text):
        yield "do not count combining accents", offsets(not unicodedata.combining(one) for one in text)
    if not is_quoted:  # word boundaries alone are too weak a sign of the rarer ways
        return
    if not text.isascii():
        yield "count UTF-8 bytes", offsets(len(character.encode()) for character in text)
    if "\r\n" in text:
        yield "count CRLF as one", offsets(not text.startswith("\r\n", at - 1) for at in range(len(text)))
    elif "\n" in text:
        yield "count each line break as two", offsets(1 + (character == "\n") for character in text)
    yield "start at 1, or count a byte-order mark", range(1, len(text) + 2)


def _converted(pieces: Pieces, offsets: Sequence[int]) -> Pieces:
    def index(offset: int) -> int:
        beyond = max(0, offset - offsets[-1]) + min(0, offset - offsets[0])
        return max(0, bisect.bisect_right(offsets, offset) - 1) + beyond

    return tuple((index(start), index(end)) for start, end in pieces)


def _fits(text: str, span: Span) -> bool:
    """Whether it points at its quoted text or, if it has none, at whole words."""
    if not _is_inside(text, span.pieces):
        return False
    if span.quoted:
        return _spelling(_excerpt(text, span.pieces)) == _spelling(span.quoted)
    edges = [edge for piece in trimmed(text, span.pieces) for edge in piece]
    return bool(edges) and not any(at and _WITHIN_WORD.match(text, at - 1) for at in edges)


def checked_pieces(text: str, span: Span, notices: Notices) -> Pieces:
    """Its offsets or, if they miss its quoted text and that is nearby, the offsets of that text."""
    is_inside = _is_inside(text, span.pieces)
    if _fits(text, span):
        return span.pieces
    if is_inside and not span.quoted:
        if trimmed(text, span.pieces):
            notices.warn("entities whose offsets fall inside a word", f"{span.place}, entity {span.id}")
        return span.pieces
    start, end = span.pieces[0][0], span.pieces[-1][1]
    quoted = (span.quoted or "").strip()
    nearby = range(max(0, start - MAX_SHIFT), min(start + MAX_SHIFT + 1, len(text)))
    matches = [at for at in nearby if quoted and len(span.pieces) == 1 and text.startswith(quoted, at)]
    moved = min(matches, key=lambda at: abs(at - start), default=None)
    if moved is None and not is_inside:
        raise InputError(
            f"{span.place}: entity {span.id}, from {start} to {end}, is not a span of this "
            f"{len(text)}-character text; count characters from 0, with the end exclusive"
        )
    pieces = span.pieces if moved is None else ((moved, moved + len(quoted)),)
    log.warning(
        "%s: the offsets of entity %s point at %.80r, not at %.80r; %s.",
        *(span.place, span.id, _excerpt(text, span.pieces), span.quoted),
        "keeping them" if pieces == span.pieces else f"moved to {moved}, where that text starts",
        extra={"if_many": "entities have offsets that do not match their text"},
    )
    return pieces


def trimmed(text: str, pieces: Pieces) -> Pieces:
    """In order, without whitespace at their edges, and without those that are blank."""
    kept = []
    for start, end in sorted(pieces):
        if stripped := (piece := text[start:end]).strip():
            start += len(piece) - len(piece.lstrip())
            kept.append((start, start + len(stripped)))
    return tuple(kept)


def _is_inside(text: str, pieces: Pieces) -> bool:
    return all(0 <= start <= end <= len(text) for start, end in pieces)


def _excerpt(text: str, pieces: Pieces) -> str:
    return " ".join(text[start:end] for start, end in pieces)


def _spelling(text: str) -> str:
    return _WHITESPACE.sub(" ", unicodedata.normalize("NFC", text))
