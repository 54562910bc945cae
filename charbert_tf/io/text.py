"""The one reader of text: any usual compression, encoding and line end in, numbered lines out."""

import codecs
import io
import itertools
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from charbert_tf.errors import InputError
from charbert_tf.io import streams

log = logging.getLogger(__name__)

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY_FORMATS = {
    rb"PK(\x03\x04|\x05\x06)": "a zip archive or an Office file (xlsx, docx); unpack it, or save it as text",
    rb"\xd0\xcf\x11\xe0": "an Office file (xls, doc); save it as text",
    rb"%PDF-\d": "a PDF; extract its text first",
    rb"(?s).{257}ustar(\x00|  \x00)": "a tar archive; unpack it first",
    rb"\x1f\x8b\x08|BZh[1-9]1AY&SY|\xfd7zXZ\x00": "compressed twice; unpack it once",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip, bz2 or xz",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive; unpack it first",
    rb"PAR1\x15": "a Parquet file; export it as text",
    rb"\x89PNG|\xff\xd8\xff": "an image; give a text file",
}
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
SURROGATE = re.compile("[\ud800-\udfff]")

# Windows keeps the five bytes that its code page leaves undefined, where Python's codec fails.
_WINDOWS_1252 = {byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(0x80, 0xA0)}
# Accented letters, Greek and typographic marks in UTF-8: real Windows-1252 text has no such byte runs.
_TELLTALE_UTF8 = re.compile(rb"[\xc2\xc3\xce][\x80-\xbf]|\xe2\x80[\x80-\xbf]")
_LOOK_AHEAD_CHARACTERS = 1_000_000

MAX_LINE_CHARACTERS = 64_000_000


def evident_encoding(head: bytes, name: str) -> str | None:
    """The encoding that a file's first bytes prove, if any. Refuses what is not text."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    for magic, kind in _BINARY_FORMATS.items():
        if re.match(magic, head):
            raise InputError(f"{name}: this is {kind}")

    # In UTF-16, every other byte of Latin text is zero.
    even_zeros, odd_zeros = head[0::2].count(0), head[1::2].count(0)
    most, fewest = max(even_zeros, odd_zeros), min(even_zeros, odd_zeros)
    if most >= 2 and most > len(head) / 3 and fewest <= most / 10:
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"

    # A tenth of random bytes are control codes; text has a stray one at most.
    if len(_CONTROL_BYTE.findall(head)) > max(8, len(head) / 20):
        raise InputError(f"{name}: this is a binary file, not text; give a text file, ideally in UTF-8")
    return None


def refuse_damage(lines: Iterable[tuple[int, str]], name: str, encoding: str) -> Iterator[tuple[int, str]]:
    """Passes lines on until one has undecodable bytes, which the decoder has left as surrogates."""
    for number, line in lines:
        if not line.isascii() and SURROGATE.search(line):
            raise damaged(name, number, encoding)
        yield number, line


def utf8_or_windows_1252(lines: Iterator[tuple[int, str]], name: str) -> Iterator[tuple[int, str]]:
    """Takes lines decoded as UTF-8 with `surrogateescape`, and decodes them anew if the file is not UTF-8.

    The two agree on ASCII, so the choice can wait for the first line that needs it, however late.
    """
    seen_utf8 = False
    for number, line in lines:
        if not line.isascii():
            if SURROGATE.search(line):
                ahead = [(number, line), *_look_ahead(lines)]
                if seen_utf8 or _mostly_utf8("\n".join(text for _, text in ahead)):
                    raise damaged(name, number, "utf-8")
                log.warning(
                    "%s is not UTF-8 (see line %d): reading it as Windows-1252.",
                    name,
                    number,
                    extra={"if_many": "files were read as Windows-1252"},
                )
                yield from _as_windows_1252(itertools.chain(ahead, lines), name, number)
                return
            seen_utf8 = True
        yield number, line


def damaged(name: str, number: int, encoding: str) -> InputError:
    return InputError(
        f"{name}, line {number}: the file is {encoding.upper()} but this line has bytes that are not; "
        "mend the line, or save the whole file as UTF-8"
    )


def _look_ahead(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    size = 0
    for number, line in lines:
        yield number, line
        size += len(line) + 1
        if size > _LOOK_AHEAD_CHARACTERS:
            return


def _mostly_utf8(escaped: str) -> bool:
    raw = escaped.encode("utf-8", "surrogateescape")
    readable = raw.decode("utf-8", "ignore")
    good = len(readable) - len(readable.encode("ascii", "ignore"))
    bad = len(raw.decode("utf-8", "replace")) - len(readable)
    return good >= bad


def _as_windows_1252(lines: Iterable[tuple[int, str]], name: str, first: int) -> Iterator[tuple[int, str]]:
    for number, line in lines:
        raw = line.encode("utf-8", "surrogateescape")
        if _TELLTALE_UTF8.search(raw) and not SURROGATE.search(line):
            raise InputError(
                f"{name}, line {first}: this line is not UTF-8 but line {number} is; "
                "save the whole file in one encoding"
            )
        yield number, raw.decode("latin-1").translate(_WINDOWS_1252)


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Streams (line number from 1, line without its end). Only LF, CRLF and CR end a line."""
    with streams.open_file(path) as stream:
        yield from read_stream_lines(stream, str(path))


def read_stream_lines(stream: IO[bytes], name: str) -> Iterator[tuple[int, str]]:
    """`read_lines` for an open stream, which need not be seekable and stays open. Messages call it `name`."""
    with streams.explaining_damage(name):
        head, content = streams.unpack(stream)
        encoding = evident_encoding(head, name)
        lines = _decoded_lines(content, name, encoding or "utf-8")
        if encoding is None:
            yield from utf8_or_windows_1252(lines, name)
        else:
            yield from refuse_damage(lines, name, encoding)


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
        raise damaged(name, number + 1, encoding) from None
