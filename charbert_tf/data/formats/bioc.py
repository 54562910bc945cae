"""BioC's data model, which its XML and its JSON share: passages or sentences, annotations and relations."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from charbert_tf.data.documents import Document
from charbert_tf.data.formats.annotations import Link, checked, to_document
from charbert_tf.data.formats.offsets import Span, in_characters
from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError

MAX_GAP = 100  # a longer gap between two passages is shortened, and the offsets after it move up

# BioC fixes no names for its infons. These are in use, and are compared in lower case.
_CONCEPT_KEYS = ("identifier", "mesh", "ncbi gene", "concept_id", "conceptid", "normalized_id", "cui")
_LABEL_KEYS = ("type", "relation", "relation type", "label")
_END_KEYS = (("entity1", "entity2"), ("role1", "role2"), ("gene1", "gene2"), ("chemical", "disease"))
_TAIL_ROLES = ("arg2", "entity2", "object", "tail", "target")


@dataclass
class _Location:
    offset: int
    length: int


@dataclass
class _Annotation:
    locations: list[_Location] | None = None
    id: str | int | None = None
    infons: dict[str, Any] | None = None
    text: str | None = None


@dataclass
class _Node:
    refid: str | int
    role: str | None = None


@dataclass
class _Relation:
    infons: dict[str, Any] | None = None
    nodes: list[_Node] | None = None
    id: str | int | None = None


@dataclass(eq=False)
class _Part:
    """A document, a passage or a sentence."""

    offset: int = 0
    text: str | None = None
    passages: "list[_Part] | None" = None
    sentences: "list[_Part] | None" = None
    annotations: list[_Annotation] | None = None
    relations: list[_Relation] | None = None


@dataclass
class _Segment:
    """A passage or a sentence that has text."""

    offset: int  # as stated
    start: int  # in the document's text
    text: str
    spans: list[Span] = field(default_factory=list)  # with offsets from the segment's start


# From an annotation's part and id to its span's id. Some tools number the annotations of each passage from
# 0, so a relation's node is looked up in its own part first, and then under None, which has all parts.
_SpanIds = dict[tuple[_Part | None, str], str]


def read_document(fields: Mapping[str, Any], file: str, default_id: str, notices: Notices) -> Document:
    """`fields` are those of a document in BioC's JSON."""
    id_ = ("" if fields.get("id") is None else str(fields["id"]).strip()) or default_id
    place = f"{file}, document {id_:.80}"
    document = checked(_Part, fields, place)
    if document.passages is None:
        raise InputError(f"{place}: it has no passages; BioC keeps the text in them")
    blank, segments = _laid_out(Document(id_, "", place=place), document.passages)
    spans, span_ids = _spans(document, segments, place, notices)
    return to_document(blank, spans, list(_links(document, span_ids, place, notices)), notices)


def _laid_out(blank: Document, passages: Sequence[_Part]) -> tuple[Document, dict[_Part, _Segment]]:
    """Joins the texts, with spaces in the gaps between their offsets."""
    segments: dict[_Part, _Segment] = {}
    texts: list[str] = []
    passage_spans: list[tuple[int, int]] = []
    sentence_spans: list[tuple[int, int]] = []
    end, has_sentences = 0, True
    for passage in sorted(passages, key=lambda passage: passage.offset):
        sentences = [sentence for sentence in passage.sentences or () if sentence.text]
        own = []
        for part in [passage] if passage.text else sentences:
            # Offsets that run backwards are those of a tool that starts each passage at 0.
            gap = min(part.offset - end, MAX_GAP) if part.offset >= end else 1
            segment = segments[part] = _Segment(part.offset, end + gap, part.text or "")
            texts += [" " * gap, segment.text]
            end = segment.start + len(segment.text)
            own.append((segment.start, end))
        if own:
            passage_spans.append((own[0][0], end))
            sentence_spans += _found_in(segment, sentences) if passage.text else own
            has_sentences &= bool(sentences)
    blank = replace(blank, text="".join(texts), passages=tuple(passage_spans))
    return replace(blank, sentences=tuple(sentence_spans) if has_sentences else None), segments


def _found_in(passage: _Segment, sentences: Sequence[_Part]) -> Iterator[tuple[int, int]]:
    end = 0
    for text in (sentence.text or "" for sentence in sentences):
        if (start := passage.text.find(text, end, end + len(text) + MAX_GAP)) >= 0:
            end = start + len(text)
            yield passage.start + start, passage.start + end


def _parts(document: _Part) -> Iterator[_Part]:
    for passage in document.passages or ():
        yield passage
        yield from passage.sentences or ()
    yield document


def _spans(
    document: _Part, segments: Mapping[_Part, _Segment], place: str, notices: Notices
) -> tuple[list[Span], _SpanIds]:
    ordered = sorted(segments.values(), key=lambda segment: segment.offset)
    span_ids: _SpanIds = {}
    annotations = ((part, annotation) for part in _parts(document) for annotation in part.annotations or ())
    for number, (part, annotation) in enumerate(annotations, 1):
        own = f"number {number}" if annotation.id is None else str(annotation.id)
        span_id = span_ids[part, own] = f"{own} (number {number})" if (None, own) in span_ids else own
        span_ids.setdefault((None, own), span_id)
        # With no location it is about the whole text, and it is counted as a blank entity.
        pieces = tuple((at.offset, at.offset + at.length) for at in annotation.locations or ())
        infons = _infons(annotation.infons)
        kind, concepts = _first(infons, ("type", "label")), _first(infons, _CONCEPT_KEYS) or ""
        span = Span(span_id, pieces, kind, place, annotation.text if pieces else None, concepts)
        if not ordered:
            raise InputError(f"{place}: it has annotations but no text; export it with the passages' text")
        _add_to_segment(span, segments.get(part), ordered)
    # Offsets may count bytes, and each segment's own offset then makes up for the bytes before it.
    converted = (
        (own, span) for own in segments.values() for span in in_characters(own.text, own.spans, notices)
    )
    return [_shifted(span, segment.start) for segment, span in converted], span_ids


def _add_to_segment(span: Span, home: _Segment | None, ordered: Sequence[_Segment]) -> None:
    """`home` is the segment that lists the span, if the part that lists it has text."""
    start, end = span.pieces[0] if span.pieces else (0, 0)
    if home and home.text[start:end] == span.quoted != home.text[start - home.offset : end - home.offset]:
        home.spans.append(span)  # its offsets count from its own passage, against BioC's rule
        return
    if home is None or start < home.offset:
        home = ordered[max(0, bisect.bisect_right(ordered, start, key=lambda segment: segment.offset) - 1)]
    home.spans.append(_shifted(span, -home.offset))


def _shifted(span: Span, by: int) -> Span:
    return replace(span, pieces=tuple((start + by, end + by) for start, end in span.pieces))


def _links(document: _Part, span_ids: _SpanIds, place: str, notices: Notices) -> Iterator[Link]:
    relations = [(part, relation) for part in _parts(document) for relation in part.relations or ()]
    relation_ids = {str(relation.id) for _, relation in relations}
    for part, relation in relations:
        infons = _infons(relation.infons)
        label = _first(infons, _LABEL_KEYS)
        nodes = sorted(relation.nodes or (), key=lambda node: (node.role or "").lower() in _TAIL_ROLES)
        ids = [str(node.refid) for node in nodes]
        is_pair = len(ids) == 2 and all((None, id_) in span_ids or id_ not in relation_ids for id_ in ids)
        keys = next((keys for keys in _END_KEYS if all(key in infons for key in keys)), None)
        if keys == ("role1", "role2"):  # PubTator 3 writes an end as `Gene|673`
            head, tail = (infons[key].split("|", 1)[-1] for key in keys)
            yield Link(head, tail, label, place, joins_concepts=True)
        elif is_pair:
            head, tail = (span_ids.get((part, id_)) or span_ids.get((None, id_), id_) for id_ in ids)
            yield Link(head, tail, label, place)
        elif keys:
            yield Link(infons[keys[0]], infons[keys[1]], label, place, joins_concepts=True)
        else:
            notices.warn("relations left out, as they do not join two entities or two concepts", place)


def _infons(infons: Mapping[str, Any] | None) -> dict[str, str]:
    def text(value: Any) -> str:
        return f"{value.get('type')}|{value.get('identifier')}" if isinstance(value, dict) else str(value)

    return {key.lower(): text(value) for key, value in (infons or {}).items() if value is not None}


def _first(infons: Mapping[str, str], keys: Sequence[str]) -> str | None:
    return next((infons[key] for key in keys if key in infons), None)
