"""Expands `--input_file` patterns into files, and streams the text files in each of them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path, PurePath
from typing import NamedTuple

from charbert_tf.errors import InputError
from charbert_tf.io.archives import is_hidden, walk_archive
from charbert_tf.io.paths import matching_paths
from charbert_tf.io.streams import files_under
from charbert_tf.io.text import decode_lines

log = logging.getLogger(__name__)

# An archive may unpack to the greater of these. Text compresses about 5 to 1, and XML up to 20.
UNPACKED_BYTES_ALWAYS_ALLOWED = 500_000_000
MAX_UNPACKING_RATIO = 200


class Text(NamedTuple):
    path: Path  # with each archive standing as a folder
    lines: Iterator[tuple[int, str]]


def find_files(patterns: Sequence[str]) -> list[Path]:
    """The files named by paths, folders (to any depth) and globs, sorted and without duplicates."""
    if not patterns:
        raise InputError("No corpus was given; pass --input_file with a file, a folder or a glob")
    files: dict[str, Path] = {}
    for pattern in patterns:
        matches = matching_paths(pattern) if pattern else []  # Path("") would be the current folder
        found = [file for match in matches for file in _files_at(match)]
        if not found:
            raise InputError(f"{pattern!r}: matches no file; check the path given to --input_file")
        for file in found:
            files.setdefault(str(file.resolve()), file)
    return sorted(files.values(), key=lambda file: file.parts)


def texts_in(
    path: Path, skipped: Counter[str], guard: Callable[[], AbstractContextManager[None]]
) -> Iterator[Text]:
    """Streams the file itself or, for an archive, its members. `guard` handles each file's InputError."""

    def is_visible(name: PurePath) -> bool:
        if hidden := is_hidden(name):
            skipped["hidden files"] += 1
        return not hidden

    size = path.stat().st_size if path.exists() else 0  # opening a missing file gives the message
    max_bytes = max(UNPACKED_BYTES_ALWAYS_ALLOWED, MAX_UNPACKING_RATIO * size)
    for file in walk_archive(path, max_bytes, is_visible, decompress=True, on_error=guard):
        yield Text(file.path, decode_lines(file.stream, str(file.path)))


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = list(files_under(path))
    visible = [file for file in files if not is_hidden(Path(*file.parts[len(path.parts) :]))]
    if len(visible) < len(files):
        log.info("%s: hidden files left out: %d.", path, len(files) - len(visible))
    return visible
