"""Groups a corpus's files into parts, which are read apart from each other and so can be read at once."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import cast

from charbert_tf.io.streams import open_file

_BYTES_A_PART = 64_000_000  # on disk; a larger file is not cut, but its chunks go to all workers
_DOCUMENTS_A_PART = 2**40


@dataclass(frozen=True)
class Part:
    number: int
    paths: tuple[Path, ...]
    sha256: str  # of its file, or of its files' own

    @property
    def title(self) -> str:
        more = len(self.paths) - 1
        return f"{self.paths[0]} and {more:,} more" if more else str(self.paths[0])

    @property
    def first_document(self) -> int:
        return self.number * _DOCUMENTS_A_PART


def into_parts(paths: Sequence[Path]) -> list[Part]:
    parts = []
    for number, group in enumerate(_groups(paths)):
        each = [_sha256(path) for path in group]
        parts.append(Part(number, group, each[0] if len(each) == 1 else digest(each)))
    return parts


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _groups(paths: Sequence[Path]) -> Iterator[tuple[Path, ...]]:
    start = size = 0
    for end, path in enumerate(paths, 1):
        size += path.stat().st_size
        if size >= _BYTES_A_PART or end == len(paths):
            yield tuple(paths[start:end])
            start, size = end, 0


def _sha256(path: Path) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()
