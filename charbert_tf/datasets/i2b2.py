"""The concept extraction task of i2b2 2010: notes with `.con` files as released, or CoNLL files."""

import logging
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from charbert_tf.datasets.assembling import Part
from charbert_tf.datasets.conll import read_conll
from charbert_tf.datasets.examples import Splits
from charbert_tf.datasets.i2b2_notes import Oddities, read_note
from charbert_tf.datasets.ner import tagged_splits
from charbert_tf.datasets.split_files import SPLITS, data_path, flagged_files, required_files, split_of_path
from charbert_tf.errors import InputError
from charbert_tf.files.archives import is_archive
from charbert_tf.files.members import Member, members_of
from charbert_tf.settings.data import DataSettings

logger = logging.getLogger(__name__)

_NOTE_OR_CONCEPTS = re.compile(r"(?!read_?me|licen[cs]e).+\.(txt|con)", re.IGNORECASE)


def read(settings: DataSettings, labels: Sequence[str] | None = None) -> Splits:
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


def _read_notes(name: str, members: Sequence[Member], split: str) -> Part:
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
        logger.info(
            "%s: %s notes without a .con file left out: %d, first %s.", name, split, len(bare), bare[0]
        )
    oddities = Oddities()
    stems = sorted(concepts or notes)
    rows = [row for stem in stems for row in read_note(notes[stem], concepts.get(stem), oddities)]
    oddities.report()
    return Part(name, rows)


def _by_stem(members: Iterable[Member]) -> dict[str, Member]:
    found: dict[str, Member] = {}
    for member in members:
        first = found.setdefault(member.path.stem, member)
        if first is not member and list(first.lines()) != list(member.lines()):
            raise InputError(f"{member.path}: {first.path} has the same name and other content; rename one")
    return found
