"""Shared by the annotated formats: each reads an `AnnotatedFile` as spans and links, which make documents."""

import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from charbert_tf.data.documents import Document, Entity, Relation
from charbert_tf.data.formats.jsonl import is_json_object
from charbert_tf.data.formats.offsets import Pieces, Span, checked_pieces, in_characters, trimmed
from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member
from charbert_tf.io.json_files import parse_json, parse_jsonl
from charbert_tf.io.xml_files import root_tag

DEFAULT_LABEL = "related"  # of a relation that was drawn without one

_HEAD_LINES = 30
_HEAD_CHARACTERS = 4000
_JSON_START = re.compile(r'(\[\s*)?\{\s*"[^"\n]*"\s*:')
_NO_CONCEPT = ("", "-", "-1", "none", "null")
_VARIANT = re.compile(r"(^|:)[a-z]?\|[A-Za-z]+\|")  # tmVar's notation, as in c|SUB|G|IVS3+1|A

T = TypeVar("T")


@dataclass(frozen=True)
class Link:
    """A relation as its file gives it. `head` and `tail` are the ids of spans, or of concepts."""

    head: str
    tail: str
    label: str | None
    place: str
    joins_concepts: bool = False
    is_symmetric: bool = False  # then the earlier mention becomes the head


@dataclass(frozen=True)
class AnnotatedFile:
    """A file to detect and read, with what a format may need beside it."""

    member: Member
    siblings: Mapping[Path, Member] = field(default_factory=dict)  # all the files found with it, by path
    text_column: str | None = None

    @property
    def path(self) -> Path:
        return self.member.path

    @functools.cached_property
    def head(self) -> str:
        """The start of the first lines that are not blank."""
        filled = (line.lstrip()[:_HEAD_CHARACTERS] for _, line in self.member.lines() if line.strip())
        return "\n".join(itertools.islice(filled, _HEAD_LINES))

    @property
    def xml_root(self) -> str:
        return root_tag([self.head]) if self.head.startswith("<") else ""

    @property
    def is_json(self) -> bool:
        return bool(_JSON_START.match(self.head))

    @functools.cached_property
    def records(self) -> list[tuple[str, dict[str, Any]]]:
        """The place and the fields of each object in JSON Lines or in a JSON array. Empty if not JSON."""
        if not self.is_json:
            return []
        name, lines = str(self.path), list(self.member.lines())
        if is_json_object(next(line for _, line in lines if line.strip())):
            return [(f"{name}, line {number}", record) for number, record in parse_jsonl(lines, name)]
        content = parse_json(lines, name)
        records = enumerate(content if isinstance(content, list) else [content], 1)
        return [(place := f"{name}, record {n}", checked(dict, record, place)) for n, record in records]

    def has_field(self, *names: str) -> bool:
        return any(name in record for _, record in self.records for name in names)

    def default_id(self, place: str) -> str:
        """`FILE:N` for the record at line N or at position N."""
        return f"{self.path.name}:{place.rpartition(' ')[2]}"

    def text_of(self, record: Mapping[str, Any], place: str, usual: Sequence[str] = ("text",)) -> str:
        names = [self.text_column] if self.text_column else usual
        if (name := next((name for name in names if name in record), None)) is None:
            raise InputError(
                f"{place}: no `{names[0]}` among the fields ({', '.join(record):.200}); "
                "name the text with --text_column"
            )
        return checked(str, record[name], f"{place}, `{name}`")


def checked(kind: type[T], value: Any, place: str) -> T:
    """Converts parsed JSON or XML to `kind`. Unknown fields are ignored, and "12" counts as a number."""
    import msgspec

    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}; fix it, or export the file again") from None


def to_document(
    blank: Document,
    spans: Sequence[Span],
    links: Sequence[Link],
    notices: Notices,
    prefer_utf16: bool = False,
) -> Document:
    """Adds the entities and relations to a document that has its text."""
    related = {end.strip() for link in links if link.joins_concepts for end in (link.head, link.tail)}
    spans = in_characters(blank.text, spans, notices, prefer_utf16)
    entities, index_of = _entities(blank.text, spans, related, notices)
    mentioned = {concept for entity in entities for concept in entity.concepts or ()}
    relations: dict[Relation, None] = {}
    for link in links:
        if not (label := (link.label or "").strip()):
            notices.note(f"relations with no label, read as `{DEFAULT_LABEL}`", link.place)
        ends: tuple[int | str, int | str] | None
        if link.joins_concepts:
            ends = link.head.strip(), link.tail.strip()
            if not mentioned.issuperset(ends):
                notices.warn("relations of a concept that no entity has, which no model can find", link.place)
        elif (ends := _mention_ends(link, entities, index_of)) is None:
            notices.warn("relations of a blank entity left out", link.place)
            continue
        if (relation := Relation(ends[0], ends[1], label or DEFAULT_LABEL)) in relations:
            notices.note("relations that are given twice, read once", link.place)
        relations[relation] = None
    return replace(blank, entities=tuple(entities), relations=tuple(relations))


def _entities(
    text: str, spans: Sequence[Span], related: Collection[str], notices: Notices
) -> tuple[list[Entity], dict[str, int | None]]:
    """Also returns the index of each span's entity by the span's id, with None for a blank span."""
    index_of: dict[str, int | None] = {}
    pieces_of: dict[str, Pieces] = {}
    seen: dict[tuple[Pieces, str | None], tuple[int, dict[str, None]]] = {}  # the index and the concepts
    for span in spans:
        if pieces_of.setdefault(span.id, span.pieces) != span.pieces:
            raise InputError(f"{span.place}: another entity also has the id {span.id}; give each its own")
        given = checked_pieces(text, span, notices)
        if not (pieces := trimmed(text, given)):
            notices.warn("blank entities left out", span.place)
            index_of.setdefault(span.id, None)
            continue
        if pieces != tuple(sorted(given)):
            notices.note("entities trimmed of whitespace", span.place)
        if (key := (pieces, " ".join((span.type or "").split()) or None)) in seen:
            notices.note("entities that are given twice, read once", span.place)
        index, concepts = seen.setdefault(key, (len(seen), {}))
        concepts.update(dict.fromkeys(_concept_ids(span.concepts, related)))
        index_of.setdefault(span.id, index)
    return [
        Entity(
            pieces[0][0],
            max(end for _, end in pieces),
            kind,
            tuple(concepts) or None,
            pieces if pieces[1:] else None,
        )
        for (pieces, kind), (_, concepts) in seen.items()
    ], index_of


def _concept_ids(written: str, related: Collection[str]) -> Iterator[str]:
    """Splits `D1,D2`, `D1|D2` and `D1+D2`, unless the whole is the end of a relation, as in BioRED."""
    for part in [written] if written.strip() in related else written.split(","):
        is_whole = part.strip() in related or _VARIANT.search(part.strip())
        ids = [part] if is_whole else re.split("[|+;]", part)
        yield from (id_.strip() for id_ in ids if id_.strip().lower() not in _NO_CONCEPT)


def _mention_ends(
    link: Link, entities: Sequence[Entity], index_of: Mapping[str, int | None]
) -> tuple[int, int] | None:
    for id_ in (link.head, link.tail):
        if id_ not in index_of:
            raise InputError(f"{link.place}: a relation names {id_!r:.80}, but no entity has that id; fix it")
    head, tail = index_of[link.head], index_of[link.tail]
    if head is None or tail is None:
        return None
    return (tail, head) if link.is_symmetric and entities[tail].start < entities[head].start else (head, tail)
