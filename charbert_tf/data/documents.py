"""An annotated document: a text, its entities and the relations between them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entity:
    """One mention. A discontinuous one runs from the start of its first fragment to the end of its last."""

    start: int  # in characters
    end: int  # exclusive
    type: str | None = None
    concepts: tuple[str, ...] | None = None  # its ids in a vocabulary; a composite mention has several
    fragments: tuple[tuple[int, int], ...] | None = None  # (start, end) of each, only if it is discontinuous


@dataclass(frozen=True)
class Relation:
    """`head` and `tail` are both indices of entities, or both concept ids."""

    head: int | str
    tail: int | str
    label: str | None  # None in an unlabelled test set that lists its candidate pairs
    id: str | None = None  # the official id of a candidate pair, in DDI and ChemProt


@dataclass(frozen=True)
class Document:
    id: str
    text: str
    entities: tuple[Entity, ...] = ()
    relations: tuple[Relation, ...] = ()
    place: str = ""  # "FILE, line N", for messages
