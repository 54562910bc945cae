"""One XML document of the DDIExtraction 2013 corpus -> an example for each pair of drugs."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from charbert_tf.datasets.examples import Example
from charbert_tf.datasets.relation_schemes import DDI
from charbert_tf.errors import InputError
from charbert_tf.files.xml_files import XmlParser

logger = logging.getLogger(__name__)

_SPAN = re.compile(r"\s*([0-9]{1,9})-([0-9]{1,9})\s*")


@dataclass(frozen=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    place: str  # "FILE, line N"

    def required(self, attribute: str) -> str:
        if attribute not in self.attributes:
            raise InputError(f"{self.place}: <{self.tag}> has no {attribute} attribute; add it")
        return self.attributes[attribute]


def read_pairs(lines: Iterable[tuple[int, str]], name: str, *, needs_labels: bool) -> Iterator[Example]:
    sentence = ""
    spans: dict[str, tuple[int, int]] = {}
    for index, element in enumerate(_elements(lines, name)):
        if index == 0 and element.tag != "document":
            raise InputError(
                f"{element.place}: starts with <{element.tag}> where a DDI corpus file has <document>; "
                "move other XML files out of the folder"
            )
        if element.tag == "sentence":
            sentence, spans = element.required("text"), {}
        elif element.tag == "entity":
            spans[element.required("id")] = _span(element, sentence)
        elif element.tag == "pair":
            text = DDI.mask(sentence, _mention(element, "e1", spans), _mention(element, "e2", spans))
            is_labelled = needs_labels or "ddi" in element.attributes
            label = _label(element) if is_labelled else None
            yield Example(element.required("id"), text, label)


def _span(entity: _Element, sentence: str) -> tuple[int, int]:
    """A mention in several pieces (`3-9;20-25`) runs from its first start to its last end, as in BLUE."""
    offsets = entity.required("charOffset")
    matches = [_SPAN.fullmatch(piece) for piece in offsets.split(";")]
    pieces = [(int(match[1]), int(match[2]) + 1) for match in matches if match]
    if len(pieces) < len(matches) or not all(start < end <= len(sentence) for start, end in pieces):
        raise InputError(
            f"{entity.place}: charOffset {offsets!r} is not a span of this {len(sentence)}-character "
            "sentence; write START-END, counting from 0 with the end included"
        )
    start, end = min(start for start, _ in pieces), max(end for _, end in pieces)
    found = sentence[start:end]
    if len(pieces) == 1 and found.split() != entity.attributes.get("text", found).split():
        raise InputError(
            f"{entity.place}: charOffset {offsets!r} points at {found!r}, not at "
            f"{entity.attributes['text']!r}; count from 0 with the end included"
        )
    return start, end


def _mention(pair: _Element, attribute: str, spans: dict[str, tuple[int, int]]) -> tuple[int, int]:
    entity_id = pair.required(attribute)
    if entity_id not in spans:
        raise InputError(
            f"{pair.place}: {attribute}={entity_id!r} is no earlier entity of this sentence; mend it"
        )
    return spans[entity_id]


def _label(pair: _Element) -> str:
    interacts = pair.required("ddi").strip().casefold()
    if interacts == "false":
        return DDI.negative_label
    if interacts != "true":
        raise InputError(f"{pair.place}: ddi={pair.attributes['ddi']!r}; write true or false")
    if "type" not in pair.attributes:
        # The corpus has one such pair, which its brat release labels `int`: an interaction, with no detail.
        logger.info("Pair %s is an interaction with no type: reading it as DDI-int.", pair.required("id"))
        return "DDI-int"
    label = DDI.find_label(pair.attributes["type"])
    if label is None or label == DDI.negative_label:
        raise InputError(
            f"{pair.place}: unknown type {pair.attributes['type']!r}; use advise, effect, int or mechanism"
        )
    return label


def _elements(lines: Iterable[tuple[int, str]], name: str) -> list[_Element]:
    """The start tags in order."""
    parser, elements = XmlParser(name), []
    parser.expat.StartElementHandler = lambda tag, given: elements.append(
        _Element(tag, given, parser.place())
    )
    for _ in parser.parse(lines):
        pass
    return elements
