"""Writes files and folders whole, then renames them, so that nobody ever reads half of one."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path to make a file or a folder at. It becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        if scratch.is_dir() and path.is_dir():
            # A rename cannot land on a folder that holds files.
            outgoing = path.with_name(f".{path.name}.{os.getpid()}.old")
            path.rename(outgoing)
            scratch.rename(path)
            shutil.rmtree(outgoing)
        else:
            scratch.replace(path)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def json_line(value: Any) -> str:
    """Also escapes the characters that JSON allows but many readers take for the end of a line."""
    line = json.dumps(value, ensure_ascii=False)
    return (line if line.isascii() else line.translate(_LINE_ENDS)) + "\n"
