"""Streams XML with defusedxml, which neither fetches a DTD nor expands an entity. Errors name the line."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.sax import ContentHandler, SAXParseException

from charbert_tf.errors import InputError

MAX_NESTING = 200
MAX_RECORD_BYTES = 64_000_000

_BLOCK_CHARACTERS = 1 << 16
_MARKUP_START = re.compile(
    r"<\?xml|<!doctype|<(html|doc|mediawiki|article|[\w-]+Set)[\s>]|<\w+[^<>]*>\Z", re.IGNORECASE
)
_FIRST_TAG = re.compile(r"(?:<!--.*?-->|[^<]|<[?!])*+<([\w:.-]+)", re.DOTALL)

T = TypeVar("T")


class StartTag(NamedTuple):
    tag: str
    attributes: dict[str, str]
    place: str  # "FILE, line N"


def starts_markup(line: str) -> bool:
    """Whether a file whose first line is this one, stripped, looks like XML or HTML."""
    return bool(_MARKUP_START.match(line))


def root_tag(head: Iterable[str]) -> str:
    """The first tag in a file's first lines. Empty if there is none."""
    return match[1] if (match := _FIRST_TAG.match("\n".join(head))) else ""


def read_start_tags(lines: Iterable[tuple[int, str]], name: str) -> Iterator[StartTag]:
    """Every start tag in order, for formats that keep their data in attributes."""
    return _StartTagReader(name).read(lines)


def read_records(lines: Iterable[tuple[int, str]], name: str, tags: Collection[str]) -> Iterator[Element]:
    """The outermost elements that have one of `tags`. Only a few are in memory at a time."""
    return _RecordReader(name, tags).read(lines)


class _Reader(ContentHandler, Generic[T]):
    """A SAX handler whose subclasses append to `_found`. Tags keep their prefixes, with no namespace."""

    def __init__(self, name: str) -> None:
        from defusedxml.expatreader import create_parser

        super().__init__()
        self._name = name
        self._lines_before = 0
        self._found: list[T] = []
        # PubMed and JATS files name an external DTD. SAX does not fetch it, so that is no error.
        self._parser = create_parser(forbid_external=False)
        self._parser.setContentHandler(self)

    def read(self, lines: Iterable[tuple[int, str]]) -> Iterator[T]:
        from defusedxml import EntitiesForbidden

        try:
            for block in self._blocks(lines):
                self._feed(block)
                yield from self._found
                self._found.clear()
            self._parser.close()
        except EntitiesForbidden as error:
            self.skippedEntity(error.name)
        except SAXParseException as error:
            raise InputError(
                f"{self._name}, line {self._lines_before + (error.getLineNumber() or 1)}: "
                f"broken XML ({error.getMessage()}); fix the file or get a fresh copy"
            ) from None
        yield from self._found

    def skippedEntity(self, name: str) -> None:
        raise InputError(
            f"{self._place()}: XML entities such as {name!r} are not expanded; write the text out"
        )

    def _feed(self, block: str) -> None:
        self._parser.feed(block)

    def _place(self) -> str:
        return f"{self._name}, line {self._lines_before + self._parser.getLineNumber()}"

    def _blocks(self, lines: Iterable[tuple[int, str]]) -> Iterator[str]:
        """Joins short lines and splits long ones. There is always a last block, even for an empty file."""
        pending: list[str] = []
        size = 0
        for index, (number, line) in enumerate(lines):
            if index == 0:
                self._lines_before = number - 1
            pending.append("\n" + line if index else line)
            size += len(line) + 1
            if size >= _BLOCK_CHARACTERS:
                text, pending, size = "".join(pending), [], 0
                for start in range(0, len(text), _BLOCK_CHARACTERS):
                    yield text[start : start + _BLOCK_CHARACTERS]
        yield "".join(pending)


class _StartTagReader(_Reader[StartTag]):
    def startElement(self, name: str, attrs: Any) -> None:
        self._found.append(StartTag(name, dict(attrs.items()), self._place()))


class _RecordReader(_Reader[Element]):
    def __init__(self, name: str, tags: Collection[str]) -> None:
        super().__init__(name)
        self._tags = tags
        self._builder = TreeBuilder()
        self._depth = 0  # 0 between records
        self._record_bytes = 0  # counted in whole blocks

    def startElement(self, name: str, attrs: Any) -> None:
        if not self._depth:
            if name not in self._tags:
                return
            self._builder, self._record_bytes = TreeBuilder(), 0
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"{self._place()}: XML nested deeper than the limit of {MAX_NESTING} levels")
        self._builder.start(name, dict(attrs.items()))

    def characters(self, content: str) -> None:
        if self._depth:
            self._builder.data(content)

    def endElement(self, name: str) -> None:
        if self._depth:
            self._depth -= 1
            element = self._builder.end(name)
            if not self._depth:
                self._found.append(element)

    def _feed(self, block: str) -> None:
        self._record_bytes += len(block.encode())
        super()._feed(block)
        if self._depth and self._record_bytes > MAX_RECORD_BYTES:
            raise InputError(
                f"{self._place()}: one record is longer than the limit of {MAX_RECORD_BYTES:,} bytes"
            )
