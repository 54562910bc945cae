"""doccano's JSONL exports of sequence labelling, with or without relations, from version 1.0 on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from charbert_tf.data.documents import Document
from charbert_tf.data.examples import checked_id
from charbert_tf.data.formats.annotations import AnnotatedFile, Link, checked, to_document
from charbert_tf.data.formats.offsets import Span
from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError

_TEXT_FIELDS = ("text", "data")
_SPAN_FIELDS = ("entities", "label", "labels", "annotations")
# The names that people's own scripts give the same fields. A relation's label is its `type` in doccano too.
_SYNONYMS = {
    "start": "start_offset",
    "end": "end_offset",
    "type": "label",
    "head": "from_id",
    "tail": "to_id",
}


@dataclass
class _Entity:
    start_offset: int
    end_offset: int
    label: str | int | None = None  # version 1.0 exports the label's number
    id: str | int | None = None
    text: str | None = None


@dataclass
class _Relation:
    from_id: str | int
    to_id: str | int
    label: str | int | None = None


def detect(file: AnnotatedFile) -> bool:
    return file.has_field("text", "entities", file.text_column or "text") or any(
        isinstance(record.get("data"), str) or isinstance(record.get("label"), list)
        for _, record in file.records
    )


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    for place, record in file.records:
        text = file.text_of(record, place, _TEXT_FIELDS)
        fields = record["label"] if isinstance(record.get("label"), dict) else record
        if not any(name in fields for name in _SPAN_FIELDS):
            notices.warn("texts with no `label` or `entities` field, read as having no entities", place)
        listed: Any = next((fields[name] for name in _SPAN_FIELDS if fields.get(name) is not None), [])
        spans = [_span(entry, index, place) for index, entry in enumerate(_as_list(listed))]
        links = [_link(entry, place) for entry in _as_list(fields.get("relations") or [])]
        blank = Document(checked_id(record.get("id"), file.default_id(place), place), text, place=place)
        yield to_document(blank, spans, links, notices, prefer_utf16=True)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _span(entry: Any, index: int, place: str) -> Span:
    if isinstance(entry, list) and len(entry) in (3, 4):  # with four values, the first is an id
        entry = dict(zip(("label", "end_offset", "start_offset", "id"), reversed(entry), strict=False))
    if not isinstance(entry, dict):
        raise InputError(
            f'{place}: {entry!r:.60} is not an entity such as [0, 4, "Drug"]; '
            "export a sequence labelling project, or use --task=classification for labels of whole texts"
        )
    entity = checked(_Entity, _renamed(entry), f"{place}, entity number {index + 1}")
    id_ = str(index if entity.id is None else entity.id)
    return Span(id_, ((entity.start_offset, entity.end_offset),), _name(entity.label), place, entity.text)


def _link(entry: Any, place: str) -> Link:
    here = f"{place}, a relation"
    relation = checked(_Relation, _renamed(checked(dict, entry, here)), here)
    return Link(str(relation.from_id), str(relation.to_id), _name(relation.label), place)


def _renamed(entry: dict[str, Any]) -> dict[str, Any]:
    return {_SYNONYMS[name]: value for name, value in entry.items() if name in _SYNONYMS} | entry


def _name(label: str | int | None) -> str | None:
    return None if label is None else str(label)
