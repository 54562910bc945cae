"""Byte streams: opening a file, looking at its start without seeking, and undoing compression."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, cast

from charbert_tf.errors import InputError

# What reading a damaged gzip, bz2, xz or zip stream can raise.
READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

_HEAD_BYTES = 8192
_LONGEST_MAGIC = 10
_BZ2_MAGIC = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")


def open_file(path: Path) -> IO[bytes]:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; give a file")
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; check the path") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be opened ({error.strerror})") from None


def unpack(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    """Returns the content's first bytes, and all of it as a stream whose closing leaves `stream` open."""
    head, stream = _peek(stream)
    if head.startswith(b"\x1f\x8b"):
        return _peek(cast(IO[bytes], gzip.open(stream)))
    if _BZ2_MAGIC.match(head):
        return _peek(bz2.open(stream))
    if head.startswith(b"\xfd7zXZ\x00"):
        return _peek(lzma.open(stream))
    return head, stream


def _peek(stream: IO[bytes]) -> tuple[bytes, IO[bytes]]:
    head = b""
    # A whole line is enough: someone typing into a pipe is waiting for its answer.
    while len(head) < _LONGEST_MAGIC and b"\n" not in head:
        more = _read_available(stream, _HEAD_BYTES)
        if not more:
            return head, io.BytesIO(head)
        head += more
    return head, io.BufferedReader(_Replay(head, stream), buffer_size=1 << 16)


def _read_available(stream: IO[bytes], size: int) -> bytes:
    return getattr(stream, "read1", stream.read)(size)


class _Replay(io.RawIOBase):
    """The bytes already taken from a stream, then the rest of it."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or _read_available(self._rest, len(buffer))
        buffer[: len(data)] = data
        return len(data)
