"""One i2b2 2010 note and its `.con` file of concepts -> a tagged example for each line."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from charbert_tf.datasets.assembling import Placed
from charbert_tf.datasets.examples import Example
from charbert_tf.datasets.tag_schemes import OUTSIDE
from charbert_tf.errors import InputError
from charbert_tf.files.members import Member

logger = logging.getLogger(__name__)

_POSITION = r"([0-9]{1,9}):([0-9]{1,9})"
_CONCEPT = re.compile(rf'c="(.*)"\s+{_POSITION}\s+{_POSITION}\s*\|\|\s*t="([^"]+)"(\|\|.*)?', re.IGNORECASE)
# A few slips of the annotators must not stop a run. More mean that the positions are counted otherwise.
_MAX_MISQUOTED_SHARE = 0.05


@dataclass(frozen=True)
class _Concept:
    type: str
    words: tuple[tuple[int, int], ...]  # (line, word) of each
    place: str


@dataclass
class Oddities:
    """The places of concepts that could not be taken as they stand, over all notes of a split."""

    concepts: int = 0
    misquoted: list[str] = field(default_factory=list)
    overlapping: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    empty_files: list[str] = field(default_factory=list)

    def report(self) -> None:
        if len(self.misquoted) > self.concepts * _MAX_MISQUOTED_SHARE:
            raise InputError(
                f"{self.misquoted[0]}: the note has other words there, as for {len(self.misquoted)} of "
                f"{self.concepts} concepts; count lines from 1 and words from 0, with the end included"
            )
        for places, what in [
            (self.misquoted, "Concepts that quote other words than they point at, tagged by position"),
            (self.overlapping, "Concepts left out, as they overlap one at least as long"),
            (self.broken, "Concepts that run over a line's end, tagged as one a line"),
            (self.empty_files, "Notes whose .con file is empty, tagged O throughout"),
        ]:
            if places:
                logger.warning("%s: %d, first %s.", what, len(places), places[0])


def read_note(note: Member, concept_file: Member | None, oddities: Oddities) -> Iterator[Placed]:
    lines = dict(note.lines())
    words = {number: tuple(line.split()) for number, line in lines.items()}
    tags = {number: [OUTSIDE] * len(found) for number, found in words.items()}
    type_places: dict[int, dict[str, str]] = {}
    concepts = [
        _concept(line.strip(), f"{concept_file.path}, line {number}", lines, oddities)
        for number, line in (concept_file.lines() if concept_file else ())
        if concept_file and line.strip()
    ]
    if concept_file and not concepts:
        oddities.empty_files.append(str(concept_file.path))
    for concept in sorted(concepts, key=lambda concept: -len(concept.words)):
        if any(tags[line][at] != OUTSIDE for line, at in concept.words):
            oddities.overlapping.append(concept.place)
            continue
        for line, at in concept.words:
            tags[line][at] = f"{'I' if (line, at - 1) in concept.words else 'B'}-{concept.type}"
            type_places.setdefault(line, {}).setdefault(concept.type, concept.place)

    stem = note.path.stem
    for number in filter(words.get, words):
        line_tags = tuple(tags[number]) if concept_file else None
        example = Example(f"{stem}:{number}", " ".join(words[number]), words=words[number], tags=line_tags)
        yield Placed(example, f"{note.path}, line {number}", stem, type_places.get(number))


def _concept(entry: str, place: str, lines: dict[int, str], oddities: Oddities) -> _Concept:
    if not (match := _CONCEPT.fullmatch(entry)):
        raise InputError(f'{place}: not a concept; write it like c="a mild cough" 12:3 12:5||t="problem"')
    first_line, first, last_line, last = map(int, match.group(2, 3, 4, 5))

    def indent(number: int) -> int:
        return int(lines.get(number, "")[:1].isspace())

    # Some tools count the space that starts a line as word 0, and others do not. The quoted text tells.
    readings = [
        _span(lines, (first_line, first), (last_line, last)),
        _span(lines, (first_line, first - indent(first_line)), (last_line, last - indent(last_line))),
    ]
    spans = [span for span in readings if span]
    if not spans:
        raise InputError(
            f"{place}: the note has no words at {first_line}:{first} {last_line}:{last}; "
            "count lines from 1 and words from 0, with the end included"
        )
    quoted = _letters(match[1].split())
    agreeing = [s for s in spans if _letters(lines[n].split()[at] for n, at in s) == quoted]
    oddities.concepts += 1
    oddities.misquoted += [] if agreeing else [place]
    oddities.broken += [place] if first_line != last_line else []
    return _Concept(match[6].strip().lower(), tuple((agreeing or spans)[0]), place)


def _letters(words: Iterable[str]) -> str:
    return unicodedata.normalize("NFC", "".join(words)).casefold()


def _span(lines: dict[int, str], first: tuple[int, int], last: tuple[int, int]) -> Sequence[tuple[int, int]]:
    """Empty unless both ends are words of the note."""
    if not all(0 <= at < len(lines.get(line, "").split()) for line, at in (first, last)):
        return []
    words = ((line, at) for line in range(first[0], last[0] + 1) for at in range(len(lines[line].split())))
    return [word for word in words if first <= word <= last]
