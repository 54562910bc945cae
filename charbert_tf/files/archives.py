"""The one reader of zip and tar archives. It hands out streams, so no member's name ever becomes a path."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePath, PurePosixPath
from typing import IO, Any, NamedTuple, Self

from charbert_tf.errors import InputError
from charbert_tf.files.streams import READ_ERRORS, unpack

ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_DEPTH = 2  # ChemProt is a zip of zips, and OpenWebText a tar of tars

_DAMAGE = (*READ_ERRORS, RuntimeError)  # the last for a zip's password or unknown method
_BLOCK_BYTES = 1 << 20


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
