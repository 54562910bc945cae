"""The XML of the DDIExtraction 2013 corpus: a document of sentences, each with its entities and pairs."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass

from charbert_tf.data.documents import Document, Entity, Relation
from charbert_tf.data.formats.annotations import AnnotatedFile
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member
from charbert_tf.io.xml_files import read_start_tags

log = logging.getLogger(__name__)

NEGATIVE_LABEL = "DDI-false"
PAIR_ID = re.compile(r"(.+)\.s\d+\.p\d+")

_SENTENCE_ID = re.compile(r"(.+)\.s\d+")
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


def detect(file: AnnotatedFile) -> bool:
    return file.xml_root == "document" and "<sentence" in file.head


def read_document(file: Member, find_label: Callable[[str], str | None], *, needs_labels: bool) -> Document:
    """The text is the sentences joined by spaces, and the relations are all the pairs, negative ones too."""
    elements = [_Element(*tag) for tag in read_start_tags(file.lines(), str(file.path))]
    if elements[0].tag != "document":
        raise InputError(
            f"{elements[0].place}: starts with <{elements[0].tag}> where a DDI corpus file has <document>; "
            "move other XML files out of the folder"
        )
    texts: list[str] = []
    sentences: list[tuple[int, int]] = []
    entities: list[Entity] = []
    pairs: list[Relation] = []
    sentence, start = "", 0
    index_of: dict[str, int] = {}  # of the entities of the current sentence, by id
    for element in elements:
        if element.tag == "sentence":
            sentence, index_of = element.required("text"), {}
            start = sentences[-1][1] + 1 if sentences else 0
            texts.append(sentence)
            sentences.append((start, start + len(sentence)))
        elif element.tag == "entity":
            entities.append(_entity(element, sentence).shifted(start))
            index_of[element.required("id")] = len(entities) - 1
        elif element.tag == "pair":
            head, tail = (_mention(element, attribute, index_of) for attribute in ("e1", "e2"))
            label = _label(element, find_label) if needs_labels or "ddi" in element.attributes else None
            pairs.append(Relation(head, tail, label, element.required("id")))
    return Document(
        _document_id(elements) or file.path.name,
        " ".join(texts),
        tuple(entities),
        tuple(pairs),
        str(file.path),
        sentences=tuple(sentences),
    )


def _document_id(elements: list[_Element]) -> str | None:
    """The name in the ids of its pairs comes first, because BLUE's tables are held out by that name."""
    for tag, pattern in (("pair", PAIR_ID), ("sentence", _SENTENCE_ID)):
        for element in elements:
            if element.tag == tag and (match := pattern.fullmatch(element.attributes.get("id", ""))):
                return match[1]
    return elements[0].attributes.get("id")


def _entity(entity: _Element, sentence: str) -> Entity:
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
    fragments = tuple(sorted(pieces)) if len(pieces) > 1 else None
    return Entity(start, end, entity.attributes.get("type") or "drug", fragments=fragments)


def _mention(pair: _Element, attribute: str, index_of: dict[str, int]) -> int:
    entity_id = pair.required(attribute)
    if entity_id not in index_of:
        raise InputError(
            f"{pair.place}: {attribute}={entity_id!r} is no earlier entity of this sentence; fix the id"
        )
    return index_of[entity_id]


def _label(pair: _Element, find_label: Callable[[str], str | None]) -> str:
    interacts = pair.required("ddi").strip().casefold()
    if interacts == "false":
        return NEGATIVE_LABEL
    if interacts != "true":
        raise InputError(f"{pair.place}: ddi={pair.attributes['ddi']!r}; write true or false")
    if "type" not in pair.attributes:
        # The corpus has one such pair, which its brat release labels `int`: an interaction, with no detail.
        log.info("Pair %s is an interaction with no type: reading it as DDI-int.", pair.required("id"))
        return "DDI-int"
    label = find_label(pair.attributes["type"])
    if label is None or label == NEGATIVE_LABEL:
        raise InputError(
            f"{pair.place}: unknown type {pair.attributes['type']!r}; use advise, effect, int or mechanism"
        )
    return label
