"""Writes files and folders whole, then renames them, so that nobody ever reads half of one."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_ROOM_CURE = "what was saved before is intact, so make room and run the command again"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to make a file or a folder at. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with explaining_no_room(path):
            yield scratch
        if scratch.is_dir() and path.is_dir():
            # A rename cannot land on a folder that holds files.
            outgoing = scratch.with_suffix(".old")
            path.rename(outgoing)
            scratch.rename(path)
            _remove(outgoing)
        else:
            scratch.replace(path)
    finally:
        _remove(scratch)


def mend(folder: Path) -> None:
    """Undoes what processes that were killed while `replacing` left in `folder`. None may be at work."""
    for outgoing in folder.glob(".*.????????.old"):
        path = folder / Path(outgoing.stem).stem[1:]
        if not path.exists():
            outgoing.rename(path)
        _remove(outgoing)
    for scratch in folder.glob(".*.????????.partial"):
        _remove(scratch)


@contextmanager
def explaining_no_room(path: Path) -> Iterator[None]:
    """Each library reports a full disk with an exception of its own. This raises OSError for all."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and _NO_ROOM_CURE in str(
            error
        ):  # by an inner block, which knew the file
            raise
        if number := next((number for number in _NO_ROOM if os.strerror(number) in str(error)), None):
            raise OSError(number, f"{os.strerror(number)}; {_NO_ROOM_CURE}", str(path)) from None
        raise


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def json_line(value: Any) -> str:
    """Also escapes the characters that JSON allows but many readers take for the end of a line."""
    line = json.dumps(value, ensure_ascii=False)
    return (line if line.isascii() else line.translate(_LINE_ENDS)) + "\n"
