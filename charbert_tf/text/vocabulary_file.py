"""Vocabulary files: an entry a line, whose place is its id."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from charbert_tf.errors import InputError
from charbert_tf.files.text import read_lines
from charbert_tf.files.writing import write_text


def read_vocabulary(path: Path) -> tuple[str, ...]:
    """Also reads the `count word` lines that the authors' pre-training code writes."""
    rows = [(number, line.replace("\t", " ").strip(" ")) for number, line in read_lines(path)]
    rows = [(number, line) for number, line in rows if line]
    if not rows:
        raise InputError(f"{path}: the vocabulary is empty")
    if all(" " in line and line.partition(" ")[0].isdigit() for _, line in rows):
        rows = [(number, line.partition(" ")[2].lstrip(" ")) for number, line in rows]
    first_seen: dict[str, int] = {}
    for number, word in rows:
        if " " in word:
            raise InputError(f"{path}, line {number}: expected one word, or a count and a word: {word!r:.60}")
        if word in first_seen:
            raise InputError(f"{path}, line {number}: {word!r} is already on line {first_seen[word]}")
        first_seen[word] = number
    return tuple(first_seen)


def write_vocabulary(path: Path, words: Sequence[str]) -> None:
    write_text(path, "".join(f"{word}\n" for word in words))


def vocabulary_hash(words: Sequence[str]) -> str:
    """The SHA-256 of the file that `write_vocabulary` writes."""
    return hashlib.sha256("".join(f"{word}\n" for word in words).encode()).hexdigest()
