"""The files of a corpus, whether it comes as a folder, a zip, a tar, or archives in one of these."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from charbert_tf.errors import InputError
from charbert_tf.files.streams import READ_ERRORS, files_under, open_file
from charbert_tf.files.text import read_lines, read_stream_lines

MAX_UNPACKED_BYTES = 500_000_000  # the corpora that come in archives are under a tenth of this

_ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_MAX_DEPTH = 2  # ChemProt is a zip of zips
# zipfile's RuntimeErrors are for a password or an unknown method.
_DAMAGE = (*READ_ERRORS, tarfile.TarError, RuntimeError)


@dataclass(frozen=True)
class Member:
    path: Path  # for messages, with an archive standing as a folder
    inner: PurePath  # the part of `path` below the root
    content: bytes | None = None  # None for a file on disk

    def lines(self) -> Iterator[tuple[int, str]]:
        if self.content is None:
            return read_lines(self.path)
        return read_stream_lines(io.BytesIO(self.content), str(self.path))


def is_archive(path: PurePath) -> bool:
    return path.name.lower().endswith(_ARCHIVE_ENDINGS)


def members_of(root: Path, is_wanted: Callable[[str], object]) -> list[Member]:
    """The files whose names are wanted. Archives are read into memory, so nothing in them is written out."""
    if root.is_dir():
        on_disk = [Member(path, path.relative_to(root)) for path in files_under(root)]
        on_disk = [member for member in on_disk if not _is_litter(member.inner)]
    else:
        on_disk = [Member(root, PurePath())] if is_archive(root) else []
    unpacker = _Unpacker(is_wanted, on_disk)
    return [found for member in on_disk for found in unpacker.expand(member, depth=0)]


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
        if depth == _MAX_DEPTH:
            raise InputError(f"{member.path}: archives are nested more than {_MAX_DEPTH} deep; unpack them")
        with open_file(member.path) if member.content is None else io.BytesIO(member.content) as stream:
            try:
                files = list(self._files(member, stream))
            except _DAMAGE as error:
                cause = str(error).partition("\n")[0].rstrip(":")
                raise InputError(
                    f"{member.path}: not a readable archive ({cause}); download it again"
                ) from None
        for file in files:
            yield from self.expand(file, depth + 1)

    def _files(self, archive: Member, stream: IO[bytes]) -> Iterator[Member]:
        for name, size, open_entry in _entries(stream, archive.path.suffix.lower() == ".zip"):
            self._total += size  # neither reader gives more than an entry's stated size
            if self._total > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{archive.path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes; "
                    "unpack it, and give a folder that holds only the corpus"
                )
            inner = PurePosixPath(name.replace("\\", "/").lstrip("/"))
            if not _is_litter(inner) and (is_archive(inner) or self._is_wanted(inner.name)):
                with open_entry() as entry:
                    content = entry.read()
                if not self._is_also_unpacked(inner, content):
                    yield Member(archive.path / inner, archive.inner / inner, content)

    def _is_also_unpacked(self, inner: PurePath, content: bytes) -> bool:
        """People leave an archive beside what they unpacked from it."""
        return any(
            path.parts[-len(inner.parts) :] == inner.parts and path.read_bytes() == content
            for path in self._on_disk.get(inner.name, ())
        )


def _entries(stream: IO[bytes], is_zip: bool) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    if is_zip:
        with zipfile.ZipFile(stream) as packed:
            files = (info for info in packed.infolist() if not info.is_dir())
            yield from ((info.filename, info.file_size, partial(packed.open, info)) for info in files)
    else:
        with tarfile.open(fileobj=stream) as tar:
            yield from (
                (info.name, info.size, partial(tar.extractfile, info)) for info in tar if info.isfile()
            )
            # The compression's checksum is only tested on reaching it, past the tar's closing zeros.
            if tar.fileobj is not None:
                tar.fileobj.read(2**20)


def _is_litter(inner: PurePath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in inner.parts)
