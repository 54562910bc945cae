"""What a tagger and a relation model found in a document, and its forms as a JSON line and as table rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from charbert_tf.data.documents import Document

TABLE_COLUMNS = (
    *("id", "sentence"),
    *("head", "head_type", "head_start", "head_end"),
    *("tail", "tail_type", "tail_start", "tail_end"),
    *("label", "probability"),
)


class Extracted(NamedTuple):
    """All offsets count characters of `document.text`, and an end is exclusive."""

    document: Document
    entities: list[dict[str, Any]]  # type, text, start, end, probability; in order of start
    relations: list[dict[str, Any]]  # positives: entities ([head index, tail index]), label, probabilities
    evidence: list[tuple[int, int]]  # for each relation, the span of the sentences that hold its two mentions


@dataclass
class Totals:
    documents: int = 0
    documents_with_relations: int = 0
    entities: Counter[str] = field(default_factory=Counter)  # by type
    relations: Counter[str] = field(default_factory=Counter)  # by label

    def add(self, extracted: Extracted) -> None:
        self.documents += 1
        self.documents_with_relations += bool(extracted.relations)
        self.entities.update(entity["type"] for entity in extracted.entities)
        self.relations.update(relation["label"] for relation in extracted.relations)


def probability_of(relation: dict[str, Any]) -> float:
    return relation["probabilities"][relation["label"]]


def json_row(extracted: Extracted) -> dict[str, Any]:
    return {"id": extracted.document.id, "entities": extracted.entities, "relations": extracted.relations}


def table_rows(extracted: Extracted) -> Iterator[dict[str, Any]]:
    """A row for each relation, with the keys `TABLE_COLUMNS`."""
    document = extracted.document
    for relation, (start, end) in zip(extracted.relations, extracted.evidence, strict=True):
        mentions = (extracted.entities[index] for index in relation["entities"])
        cells = (mention[key] for mention in mentions for key in ("text", "type", "start", "end"))
        row = (document.id, document.text[start:end], *cells, relation["label"], probability_of(relation))
        yield dict(zip(TABLE_COLUMNS, row, strict=True))
