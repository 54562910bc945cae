"""The files of a corpus, whether it comes as a folder, a zip, a tar, or archives in one of these."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO

from charbert_tf.errors import InputError
from charbert_tf.files.archives import MAX_DEPTH, entries, explaining_damage, is_archive, is_litter
from charbert_tf.files.streams import files_under, open_file
from charbert_tf.files.text import read_lines, read_stream_lines

MAX_UNPACKED_BYTES = 500_000_000  # the corpora that come in archives are under a tenth of this


@dataclass(frozen=True)
class Member:
    path: Path  # for messages, with an archive standing as a folder
    inner: PurePath  # the part of `path` below the root
    content: bytes | None = None  # None for a file on disk

    def lines(self) -> Iterator[tuple[int, str]]:
        if self.content is None:
            return read_lines(self.path)
        return read_stream_lines(io.BytesIO(self.content), str(self.path))


def members_of(root: Path, is_wanted: Callable[[str], object]) -> list[Member]:
    """The files whose names are wanted. Archives are read into memory, so nothing in them is written out."""
    on_disk = files_on_disk(root)
    unpacker = _Unpacker(is_wanted, on_disk)
    return [found for member in on_disk for found in unpacker.expand(member, depth=0)]


def files_on_disk(root: Path) -> list[Member]:
    """Archives among them are not opened."""
    if not root.is_dir():
        return [Member(root, PurePath())] if is_archive(root) else []
    members = (Member(path, path.relative_to(root)) for path in files_under(root))
    return [member for member in members if not is_litter(member.inner)]


class _Unpacker:
    def __init__(self, is_wanted: Callable[[str], object], on_disk: list[Member]) -> None:
        self._is_wanted = is_wanted
        self._on_disk: dict[str, list[Path]] = {}
        for member in on_disk:
            self._on_disk.setdefault(member.path.name, []).append(member.path)
        self._total = 0

    def expand(self, member: Member, depth: int) -> Iterator[Member]:
        if not is_archive(member.path):
            yield from [member] if self._is_wanted(member.path.name) else []
            return
        if depth == MAX_DEPTH:
            raise InputError(f"{member.path}: archives are nested more than {MAX_DEPTH} deep; unpack them")
        with open_file(member.path) if member.content is None else io.BytesIO(member.content) as stream:
            files = list(self._files(member, stream))
        for file in files:
            yield from self.expand(file, depth + 1)

    def _files(self, archive: Member, stream: IO[bytes]) -> Iterator[Member]:
        for inner, size, open_entry in entries(stream, archive.path):
            self._total += size
            if self._total > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{archive.path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes; "
                    "unpack it, and give a folder that holds only the corpus"
                )
            if not is_litter(inner) and (is_archive(inner) or self._is_wanted(inner.name)):
                with explaining_damage(archive.path), open_entry() as entry:
                    content = entry.read()
                if not self._is_also_unpacked(inner, content):
                    yield Member(archive.path / inner, archive.inner / inner, content)

    def _is_also_unpacked(self, inner: PurePath, content: bytes) -> bool:
        """People leave an archive beside what they unpacked from it."""
        return any(
            path.parts[-len(inner.parts) :] == inner.parts and path.read_bytes() == content
            for path in self._on_disk.get(inner.name, ())
        )
