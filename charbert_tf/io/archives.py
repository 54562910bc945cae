"""Reads zip and tar archives as streams, so that a member's name never becomes a path on disk.

`walk_archive` is the only archive walker. Corpora stream through it, checkpoints are unpacked through it,
and `members_of` uses it to read a task's files into memory.
"""

import io
import logging
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, NamedTuple, Self

from charbert_tf.errors import InputError
from charbert_tf.io import streams
from charbert_tf.io.text import read_lines, read_stream_lines

log = logging.getLogger(__name__)

ARCHIVE_ENDINGS = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_DEPTH = 2  # ChemProt is a zip of zips, and OpenWebText a tar of tars
MAX_UNPACKED_BYTES = 500_000_000  # for a task's archives; the real ones are under a tenth of this

_TAR_MAGIC = slice(257, 262)
_BLOCK_BYTES = 1 << 20


def is_archive(path: PurePath) -> bool:
    return path.name.lower().endswith(ARCHIVE_ENDINGS)


def is_hidden(relative: PurePath) -> bool:
    """Hidden files, and the metadata files that macOS and Windows leave in folders."""
    names = (part.lower() for part in relative.parts if part != "..")
    return any(name.startswith(".") or name in ("__macosx", "thumbs.db", "desktop.ini") for name in names)


class WalkedFile(NamedTuple):
    path: Path  # for messages, with each archive standing as a folder: corpus.zip/train/a.txt
    name: PurePath  # its name in the innermost archive: train/a.txt
    stream: IO[bytes]  # must be read before the next file is asked for


def walk_archive(
    path: Path,
    max_bytes: int,
    is_wanted: Callable[[PurePath], bool],
    *,
    decompress: bool = False,
    on_error: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Iterator[WalkedFile]:
    """Streams the regular files in an archive and in its nested archives. Any other file yields itself.

    Only the members that `is_wanted` accepts are opened, but all count towards `max_bytes`. With
    `decompress`, the streams are decompressed, and a tar is also detected from its content: OpenWebText's
    inner tars are named .xz. `on_error` surrounds the work on each file, and may swallow its InputError.
    """
    unpacked_bytes = 0

    def visit(file: WalkedFile, depth: int) -> Iterator[WalkedFile]:
        nonlocal unpacked_bytes
        is_nested = is_archive(file.path)
        if decompress and not is_nested:
            with streams.explaining_damage(str(file.path)):
                head, content = streams.peek(streams.decompress(file.stream))
            file, is_nested = file._replace(stream=content), head[_TAR_MAGIC] == b"ustar"
        if not is_nested:
            yield file
            return
        if depth == MAX_DEPTH:
            raise InputError(f"{file.path}: archives are nested more than {MAX_DEPTH} deep; unpack them")
        for name, size, open_member in _entries(file.stream, file.path):
            unpacked_bytes += size
            if unpacked_bytes > max_bytes:
                raise InputError(
                    f"{path}: unpacks to more than the limit of {max_bytes:,} bytes; "
                    "unpack it, and give the folder"
                )
            if is_wanted(name):
                with on_error(), explaining_damage(file.path), open_member() as member:
                    yield from visit(WalkedFile(file.path / name, name, member), depth + 1)

    with on_error(), streams.open_file(path) as stream:
        yield from visit(WalkedFile(path, PurePath(path.name), stream), depth=0)


@contextmanager
def explaining_damage(archive: PurePath) -> Iterator[None]:
    try:
        yield
    except (*streams.READ_ERRORS, RuntimeError) as error:  # RuntimeError: a zip's password or unknown method
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(
            f"{archive}: not a readable archive, or cut off ({cause}); download it again"
        ) from None


# A member's name, its size, and a function that opens it. zipfile and tarfile never read past that size.
_Entry = tuple[PurePath, int, Callable[[], Any]]


def _entries(stream: IO[bytes], archive: PurePath) -> Iterator[_Entry]:
    with explaining_damage(archive):
        if archive.suffix.lower() == ".zip":
            yield from _zip_entries(stream)
        else:
            yield from _tar_entries(streams.decompress(stream))


def _zip_entries(stream: IO[bytes]) -> Iterator[_Entry]:
    with zipfile.ZipFile(stream) as archive:
        for info in archive.infolist():
            if not info.is_dir():
                yield _relative(info.filename), info.file_size, partial(archive.open, info)


def _tar_entries(stream: IO[bytes]) -> Iterator[_Entry]:
    """Reads from front to back without seeking, and skips links."""
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as archive:
        while info := archive.next():
            if info.isfile():
                yield _relative(info.name), info.size, partial(archive.extractfile, info)
            archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep millions of headers
    stream.read(_BLOCK_BYTES)  # the compression's checksum comes after the tar's closing zeros


def _relative(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/").lstrip("/"))


class _StrictHeader(tarfile.TarInfo):
    """Raises on a damaged or missing header, which tarfile would silently take for the archive's end."""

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
    """One file of a task's corpus, on disk or from an archive."""

    path: Path  # for messages, with each archive standing as a folder
    inner: PurePath  # the part of `path` below the root
    content: bytes | None = None  # None for a file on disk

    def lines(self, keep_ends: bool = False) -> Iterator[tuple[int, str]]:
        if self.content is None:
            return read_lines(self.path, keep_ends)
        return read_stream_lines(io.BytesIO(self.content), str(self.path), keep_ends)


def files_on_disk(root: Path) -> list[Member]:
    """The visible files under a folder, or `root` itself if it is an archive. No archive is opened."""
    if not root.is_dir():
        return [Member(root, PurePath())] if is_archive(root) else []
    members = (Member(path, path.relative_to(root)) for path in streams.files_under(root))
    return [member for member in members if not is_hidden(member.inner)]


def members_of(root: Path, is_wanted: Callable[[str], object]) -> list[Member]:
    """The files with wanted names in a folder or an archive. Archived files are read into memory.

    A corpus may be only partly unpacked, so a folder's archives are always opened. But where there are
    unpacked files, an archive that cannot be read is probably a stray one, and is skipped with a warning.
    """
    on_disk = files_on_disk(root)
    unpacked: dict[str, list[Path]] = {}  # by file name
    for file in on_disk:
        if not is_archive(file.path) and is_wanted(file.path.name):
            unpacked.setdefault(file.path.name, []).append(file.path)

    members: list[Member] = []
    for file in on_disk:
        if not is_archive(file.path):
            members += [file] if file.path.name in unpacked else []
            continue
        bytes_left = MAX_UNPACKED_BYTES - sum(len(member.content or b"") for member in members)
        try:
            members += list(_read_archive(file, bytes_left, is_wanted, unpacked))
        except InputError as error:
            if not unpacked:
                raise
            log.warning("Skipping an archive beside the unpacked corpus. %s", error)
    return members


def _read_archive(
    archive: Member, max_bytes: int, is_wanted: Callable[[str], object], unpacked: dict[str, list[Path]]
) -> Iterator[Member]:
    """Leaves out the files that are also on disk: people keep an archive beside what they unpack from it."""

    def should_open(name: PurePath) -> bool:
        return not is_hidden(name) and (is_archive(name) or bool(is_wanted(name.name)))

    outdated = []
    for path, name, stream in walk_archive(archive.path, max_bytes, should_open):
        with explaining_damage(archive.path):
            content = stream.read()
        copies = [copy for copy in unpacked.get(name.name, ()) if _ends_with(copy, name)]
        if any(copy.read_bytes() == content for copy in copies):
            continue
        if archive.path.parent / name in copies:
            outdated.append(name)
        else:
            yield Member(path, archive.inner.joinpath(*path.parts[len(archive.path.parts) :]), content)
    if outdated:
        log.warning(
            "%s: files that differ from their unpacked copies, which are read instead: %d, first %s.",
            archive.path,
            len(outdated),
            outdated[0],
        )


def _ends_with(path: PurePath, tail: PurePath) -> bool:
    return path.parts[-len(tail.parts) :] == tail.parts
