"""The concept extraction task of i2b2 2010: notes with `.con` files as released, or CoNLL files."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.formats.conll import read_conll
from charbert_tf.data.ner import tagged_splits
from charbert_tf.data.split_files import (
    SPLITS,
    DataFiles,
    data_path,
    flagged_files,
    required_files,
    split_of_path,
)
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.data.tag_schemes import OUTSIDE
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member, is_archive, members_of

log = logging.getLogger(__name__)

_POSITION = r"([0-9]{1,9}):([0-9]{1,9})"
_CONCEPT = re.compile(rf'c="(.*)"\s+{_POSITION}\s+{_POSITION}\s*\|\|\s*t="([^"]+)"(\|\|.*)?', re.IGNORECASE)
# A few slips of the annotators must not stop a run. More mean that the positions are counted otherwise.
_MAX_MISQUOTED_SHARE = 0.05

_NOTE_OR_CONCEPTS = re.compile(r"(?!read_?me|licen[cs]e).+\.(txt|con)", re.IGNORECASE)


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
                log.warning("%s: %d, first %s.", what, len(places), places[0])


def read_note(note: Member, concept_file: Member | None, oddities: Oddities) -> Iterator[SourcedExample]:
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
        yield SourcedExample(example, f"{note.path}, line {number}", stem, type_places.get(number))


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


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    root, flagged = data_path(settings), flagged_files(settings)
    members = _members(root) if root else []
    parts = {}
    if any(map(_is_concept_file, members)):
        files = flagged
        members = [m for m in members if not any(_is_inside(m.path, path) for path in flagged.values())]
        for split in SPLITS:
            ours = [member for member in members if (split_of_path(member.inner.parent) or "train") == split]
            # Text files that no folder's name claims for a split may be anything.
            is_wanted = any(map(_is_concept_file, ours)) if split == "train" else bool(ours)
            if is_wanted and split not in flagged:
                parts[split] = _read_notes(str(root), ours, split)
    else:
        files = required_files(settings)
    for split, path in files.items():
        if path.is_dir() or is_archive(path):
            parts[split] = _read_notes(str(path), _members(path), split)
        else:
            parts[split] = read_conll(path, settings, split)
    return tagged_splits(parts, labels)


def _members(root: Path) -> list[Member]:
    return members_of(root, _NOTE_OR_CONCEPTS.fullmatch)


def _is_concept_file(member: Member) -> bool:
    return member.path.suffix.lower() == ".con"


def _is_inside(path: Path, other: Path) -> bool:
    return path.resolve().is_relative_to(other.resolve())


def _read_notes(name: str, members: Sequence[Member], split: str) -> RawSplit:
    notes = _by_stem(member for member in members if not _is_concept_file(member))
    concepts = _by_stem(filter(_is_concept_file, members))
    if orphans := sorted(concepts.keys() - notes.keys()):
        raise InputError(
            f"{concepts[orphans[0]].path}: there is no {orphans[0]}.txt among the {split} notes; "
            "put the notes and their concepts under one --data_dir"
        )
    bare = sorted(notes.keys() - concepts.keys())
    if bare and ((split == "test" and concepts) or (split != "test" and not concepts)):
        raise InputError(
            f"{notes[bare[0]].path}: there is no {bare[0]}.con among the {split} concepts; "
            "add it, or remove the note"
        )
    if bare and concepts:
        log.info("%s: %s notes without a .con file left out: %d, first %s.", name, split, len(bare), bare[0])
    oddities = Oddities()
    stems = sorted(concepts or notes)
    rows = [row for stem in stems for row in read_note(notes[stem], concepts.get(stem), oddities)]
    oddities.report()
    return RawSplit(name, rows)


def _by_stem(members: Iterable[Member]) -> dict[str, Member]:
    found: dict[str, Member] = {}
    for member in members:
        first = found.setdefault(member.path.stem, member)
        if first is not member and list(first.lines()) != list(member.lines()):
            raise InputError(f"{member.path}: {first.path} has the same name and other content; rename one")
    return found
