"""Turns `--input_file` patterns into files, and files into the texts that they hold."""

import glob
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple

import tensorflow as tf

from charbert_tf.errors import InputError
from charbert_tf.io import archives, streams
from charbert_tf.io.paths import GfilePath, as_path
from charbert_tf.io.text import read_stream_lines

log = logging.getLogger(__name__)

# An archive may unpack to the greater of these. Text packs about 5 to 1, and XML up to 20.
UNPACKED_BYTES_ALWAYS_ALLOWED = 500_000_000
MAX_UNPACKING_RATIO = 200

_TAR_MAGIC = slice(257, 262)


class Text(NamedTuple):
    path: Path  # with an archive standing as a folder
    lines: Iterator[tuple[int, str]]


def find_files(patterns: Sequence[str]) -> list[Path]:
    """The files that paths, folders (to any depth) and globs name: sorted, and each once."""
    if not patterns:
        raise InputError("No corpus was given; pass --input_file with a file, a folder or a glob")
    files: dict[str, Path] = {}
    for pattern in patterns:
        found = [file for match in _matches(pattern) for file in _files_at(match)]
        if not found:
            raise InputError(f"{pattern!r}: matches no file; check the path given to --input_file")
        for file in found:
            files.setdefault(str(file.resolve()), file)
    return sorted(files.values(), key=lambda file: file.parts)


def texts_in(
    path: Path, skipped: Counter[str], guard: Callable[[], AbstractContextManager[None]]
) -> Iterator[Text]:
    """The file itself or, streamed, the files of the archive that it is. `guard` surrounds each opening."""
    unpacked, limit = 0, 0

    def expand(stream: IO[bytes], name: Path, depth: int) -> Iterator[Text]:
        nonlocal unpacked, limit
        if not archives.is_archive(name):
            with streams.explaining_damage(str(name)):
                head, stream = streams.unpack(stream)
            if head[_TAR_MAGIC] != b"ustar":  # OpenWebText's inner tars are named .xz
                yield Text(name, read_stream_lines(stream, str(name)))
                return
        if depth == archives.MAX_DEPTH:
            raise InputError(f"{name}: archives are nested more than {archives.MAX_DEPTH} deep; unpack them")
        limit = limit or max(UNPACKED_BYTES_ALWAYS_ALLOWED, MAX_UNPACKING_RATIO * path.stat().st_size)
        for entry in archives.entries(stream, name):
            unpacked += entry.size
            if unpacked > limit:
                raise InputError(f"{path}: unpacks to more than its limit of {limit:,} bytes; unpack it")
            if archives.is_litter(entry.name):
                skipped["hidden files"] += 1
                continue
            with guard(), archives.explaining_damage(name), entry.open() as member:
                yield from expand(member, name / entry.name, depth + 1)

    with guard(), streams.open_file(path) as stream:
        yield from expand(stream, path, 0)


def _matches(pattern: str) -> list[Path]:
    if not pattern:  # Path("") would be the current folder
        return []
    path = as_path(pattern)
    if path.exists():  # before globbing, since a real name may hold [ or *
        return [path]
    if isinstance(path, GfilePath):
        return sorted(map(as_path, tf.io.gfile.glob(pattern)))
    return [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207 (may be absolute)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = list(streams.files_under(path))
    visible = [file for file in files if not archives.is_litter(Path(*file.parts[len(path.parts) :]))]
    if len(visible) < len(files):
        log.info("%s: hidden files left out: %d.", path, len(files) - len(visible))
    return visible
