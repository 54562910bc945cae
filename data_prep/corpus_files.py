"""Turns `--input_file` patterns into a list of files."""

import glob
import logging
from collections.abc import Sequence
from pathlib import Path

from charbert_tf.errors import InputError
from charbert_tf.files.streams import files_under

logger = logging.getLogger(__name__)

_DESKTOP_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}


def find_files(patterns: Sequence[str]) -> list[Path]:
    """The files that paths, folders (to any depth) and globs name: sorted, and each once."""
    if not patterns:
        raise InputError("No corpus was given; pass --input_file with a file, a folder or a glob")
    files: dict[Path, Path] = {}
    for pattern in patterns:
        found = [file for match in _matches(pattern) for file in _files_at(match)]
        if not found:
            raise InputError(f"{pattern!r}: matches no file; check the path given to --input_file")
        for file in found:
            files.setdefault(file.resolve(), file)
    return sorted(files.values(), key=lambda file: file.parts)


def _matches(pattern: str) -> list[Path]:
    if not pattern:  # Path("") would be the current folder
        return []
    path = Path(pattern).expanduser()
    if path.exists():  # before globbing, since a real name may hold [ or *
        return [path]
    return [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207 (may be absolute)


def _files_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = list(files_under(path))
    visible = [file for file in files if not any(map(_is_hidden, file.relative_to(path).parts))]
    if len(visible) < len(files):
        logger.info("%s: hidden files left out: %d.", path, len(files) - len(visible))
    return visible


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _DESKTOP_LITTER
