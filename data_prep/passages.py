"""Cleans up raw text: joins hard-wrapped lines, splits overlong passages and replaces placeholders."""

import re
from collections.abc import Iterable, Iterator

MAX_WRAP_WIDTH = 200  # a longer line was not wrapped by an editor: it is a paragraph
# A shorter line is a heading or the end of a paragraph, unless the next line starts in lower case.
_MIN_WRAP_WIDTH = 30
_LONG_PARAGRAPH = 20_000

_SENTENCE_END = re.compile(r"[.!?…。！？।؟][\"'”’»)\]」]*\Z")

# De-identification leaves these in clinical notes: [**Last Name 12**] in MIMIC-III and ___ in MIMIC-IV.
_PLACEHOLDER = re.compile(r"\[\*\*([^*\[\]]{0,200})\*\*\]|(?<!_)___(?!_)")
_PLACEHOLDER_KINDS = {  # the first match is used
    "hospital": "hospital|ward",
    "place": "location|address|state|country|university|company|po box",
    "name": "name|initial|doctor|attending",
    "date": r"date|month|year|day|^[\s\d]*[-/][-/\s\d]*$|^\s*2[12]\d\d\s*$",
    "age": r"\bage\b",
    "number": r"number|identifier|phone|fax|\bid\b|^[\s\d]+$",
}


def ends_sentence(line: str) -> bool:
    return bool(_SENTENCE_END.search(line[-8:]))


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Joins hard-wrapped lines. A blank line always ends a paragraph."""
    pending: list[str] = []
    size = 0
    for line in map(str.strip, lines):
        if pending and not (line and _continues(pending[-1], line, size)):
            yield " ".join(pending)
            pending, size = [], 0
        if line:
            pending.append(line)
            size += len(line) + 1
    if pending:
        yield " ".join(pending)


def split_to_size(passage: str, limit: int) -> Iterator[str]:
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
    # Joining whole sentences does no harm: the sentence splitter separates them again.
    return _MIN_WRAP_WIDTH <= len(previous) <= MAX_WRAP_WIDTH and len(line) <= MAX_WRAP_WIDTH


def replace_placeholders(passage: str, how: str) -> tuple[str, int]:
    """`how` is the value of --placeholders. Returns the new passage and the number of placeholders."""
    if "[**" not in passage and "___" not in passage:
        return passage, 0
    replaced, count = _PLACEHOLDER.subn(
        lambda found: _placeholder_kind(found[1] or "") if how == "word" else " ", passage
    )
    return (passage if how == "keep" else " ".join(replaced.split())), count


def _placeholder_kind(description: str) -> str:
    kind = next(
        (kind for kind, pattern in _PLACEHOLDER_KINDS.items() if re.search(pattern, description.lower())),
        "unknown",
    )
    return f" {kind} "
