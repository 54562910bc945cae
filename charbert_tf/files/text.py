"""The one reader of text: any usual compression, encoding and line end in, numbered lines out."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from charbert_tf.errors import InputError
from charbert_tf.files import encodings, streams

MAX_LINE_CHARACTERS = 64_000_000


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Streams (line number from 1, line without its end). Only LF, CRLF and CR end a line."""
    with streams.open_file(path) as stream:
        yield from read_stream_lines(stream, str(path))


def read_stream_lines(stream: IO[bytes], name: str) -> Iterator[tuple[int, str]]:
    """`read_lines` for an open stream, which need not be seekable and stays open. Messages call it `name`."""
    with streams.explaining_damage(name):
        head, content = streams.unpack(stream)
        encoding = encodings.evident_encoding(head, name)
        lines = _decoded_lines(content, name, encoding or "utf-8")
        if encoding is None:
            yield from encodings.utf8_or_windows_1252(lines, name)
        else:
            yield from encodings.refuse_damage(lines, name, encoding)


def _decoded_lines(content: IO[bytes], name: str, encoding: str) -> Iterator[tuple[int, str]]:
    # Bad bytes become surrogates, because a strict decoder fails a block at a time and cannot name the line.
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    text = io.TextIOWrapper(content, encoding=encoding, errors=errors, newline=None)
    number = 0
    try:
        while line := text.readline(MAX_LINE_CHARACTERS + 1):
            number += 1
            line = line.removesuffix("\n")
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{name}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters; "
                    "break it into lines"
                )
            # Files joined with `cat` keep each part's byte-order mark, so any line may start with one.
            yield number, line.removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise encodings.damaged(name, number + 1, encoding) from None
