"""The one reader of zip and tar archives. It hands out streams, so no member's name ever becomes a path."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NamedTuple, Self

from charbert_tf.errors import InputError
from charbert_tf.io.streams import READ_ERRORS, files_under, open_file, unpack
from charbert_tf.io.text import read_lines, read_stream_lines

ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_DEPTH = 2  # ChemProt is a zip of zips, and OpenWebText a tar of tars

_DAMAGE = (*READ_ERRORS, RuntimeError)  # the last for a zip's password or unknown method
_BLOCK_BYTES = 1 << 20

MAX_UNPACKED_BYTES = 500_000_000  # the corpora that come in archives are under a tenth of this


class Entry(NamedTuple):
    """A plain file. Read it before asking for the next."""

    name: PurePosixPath
    size: int  # neither reader gives more than this
    open: Callable[[], Any]


def is_archive(path: PurePath) -> bool:
    return path.name.lower().endswith(ARCHIVE_ENDINGS)


def is_litter(inner: PurePath) -> bool:
    """Hidden files, and what desktops leave behind."""
    names = (part.lower() for part in inner.parts if part != "..")
    return any(name.startswith(".") or name in ("__macosx", "thumbs.db", "desktop.ini") for name in names)


def entries(stream: IO[bytes], path: PurePath) -> Iterator[Entry]:
    """Links are passed over. A tar may be compressed, and is read from front to back."""
    with explaining_damage(path):
        yield from _zip_entries(stream) if path.suffix.lower() == ".zip" else _tar_entries(unpack(stream)[1])


@contextmanager
def explaining_damage(path: PurePath) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{path}: not a readable archive, or cut off ({cause}); download it again") from None


def _zip_entries(stream: IO[bytes]) -> Iterator[Entry]:
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            if not info.is_dir():
                yield Entry(_inner(info.filename), info.file_size, partial(archive.open, info))


def _tar_entries(stream: IO[bytes]) -> Iterator[Entry]:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as archive:
        while info := archive.next():
            if info.isfile():
                yield Entry(_inner(info.name), info.size, partial(archive.extractfile, info))
            archive.members.clear()  # type: ignore[attr-defined]  # it would remember millions
    stream.read(_BLOCK_BYTES)  # the compression's checksum lies past the tar's closing zeros


def _inner(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the archive's end, and says nothing."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(error) from None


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
