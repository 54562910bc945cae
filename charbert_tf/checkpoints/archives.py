"""Unpacks a checkpoint from a tar or zip archive, trusting neither its paths nor its sizes."""

import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from charbert_tf.checkpoints import foreign_files
from charbert_tf.errors import InputError

ARCHIVE_ENDINGS = (".tar.xz", ".tar.gz", ".tgz", ".tar.bz2", ".tar", ".zip")
MAX_UNPACKED_BYTES = 8 * 2**30  # BERT-large with Adam's state is 4 GiB
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError, RuntimeError)

_Member = tuple[str, int, Callable[[], Any]]  # a plain file's name, its size, and what opens it


def unpack(archive: Path, folder: Path) -> None:
    """Puts the model's files directly in `folder`. Links and other files are passed over."""
    total = 0
    try:
        for name, size, open_member in (
            _zip_files(archive) if archive.suffix == ".zip" else _tar_files(archive)
        ):
            total += size  # neither reader gives more than a member's stated size
            if total > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES / 2**30:g} GiB"
                raise InputError(f"{archive}: it holds more than {limit}; unpack it and name the folder")
            # The member's own folders are dropped, so no name can lead out of ours.
            target = folder / PurePosixPath(name.replace("\\", "/")).name
            if not _is_model_file(target.name):
                continue
            if target.exists():
                raise InputError(f"{archive}: it holds several {target.name}; unpack it and name one model")
            with open_member() as member, target.open("wb") as file:
                shutil.copyfileobj(member, file)
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{archive}: cannot be unpacked; it may be cut off ({cause})") from None


def _is_model_file(name: str) -> bool:
    is_tf1_data = bool(foreign_files.TF1_ENDING.search(name)) and not name.endswith(".meta")
    return not name.startswith(".") and (is_tf1_data or bool(foreign_files.needed_files([name])))


def _zip_files(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, member.file_size, partial(archive.open, member)


def _tar_files(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, member.size, partial(archive.extractfile, member)
        # The compression's checksum is only tested on reaching it, past the tar's closing zeros.
        if archive.fileobj is not None:
            archive.fileobj.read(2**20)
