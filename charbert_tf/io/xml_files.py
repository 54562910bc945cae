"""The one reader of XML. It streams, knows its line, and neither fetches a DTD nor expands an entity."""

from collections.abc import Collection, Iterable, Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from charbert_tf.errors import InputError

MAX_NESTING = 200
MAX_RECORD_BYTES = 64_000_000

_CHARACTERS_AT_ONCE = 1 << 16


class XmlParser:
    """Set handlers on `expat`, and run through `parse`."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._lines_before = 0
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.EntityDeclHandler = self.expat.SkippedEntityHandler = self._refuse_entity

    def place(self) -> str:
        return f"{self._name}, line {self._lines_before + self.expat.CurrentLineNumber}"

    def parse(self, lines: Iterable[tuple[int, str]]) -> Iterator[None]:
        """Pauses after each stretch of text, so that the caller can pass on what its handlers found."""
        held: list[str] = []
        size = 0
        for index, (number, line) in enumerate(lines):
            if index == 0:
                self._lines_before = number - 1
            held.append("\n" + line if index else line)
            size += len(line) + 1
            if size >= _CHARACTERS_AT_ONCE:
                yield from self._feed("".join(held), is_last=False)
                held, size = [], 0
        yield from self._feed("".join(held), is_last=True)

    def _feed(self, text: str, is_last: bool) -> Iterator[None]:
        try:
            for start in range(0, len(text), _CHARACTERS_AT_ONCE):
                self.expat.Parse(text[start : start + _CHARACTERS_AT_ONCE], False)
                yield
            self.expat.Parse("", is_last)
        except expat.ExpatError as error:
            raise InputError(
                f"{self.place()}: broken XML ({expat.ErrorString(error.code)}); "
                "mend the file or get a fresh copy"
            ) from None
        yield

    def _refuse_entity(self, entity: str, *_: object) -> None:
        raise InputError(
            f"{self.place()}: XML entities such as {entity!r} are not expanded; write the text out"
        )


def read_records(lines: Iterable[tuple[int, str]], name: str, tags: Collection[str]) -> Iterator[Element]:
    """The outermost elements that have one of `tags`. Only a few are in memory at a time."""
    parser, builder = XmlParser(name), TreeBuilder()
    found: list[Element] = []
    depth = began_at = 0  # the depth is 0 between records

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal builder, depth, began_at
        if not depth:
            if tag not in tags:
                return
            builder, began_at = TreeBuilder(), parser.expat.CurrentByteIndex
            parser.expat.CharacterDataHandler = builder.data
        depth += 1
        if depth > MAX_NESTING:
            raise InputError(f"{parser.place()}: XML nested deeper than the limit of {MAX_NESTING} levels")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        if depth:
            depth -= 1
            element = builder.end(tag)
            if not depth:
                found.append(element)
                parser.expat.CharacterDataHandler = None

    parser.expat.StartElementHandler, parser.expat.EndElementHandler = start, end
    for _ in parser.parse(lines):
        yield from found
        found.clear()
        if depth and parser.expat.CurrentByteIndex - began_at > MAX_RECORD_BYTES:
            raise InputError(
                f"{parser.place()}: one record is longer than the limit of {MAX_RECORD_BYTES:,} bytes"
            )
