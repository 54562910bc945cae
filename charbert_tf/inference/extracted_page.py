"""Entities and relations as one self-contained HTML page.

A document's text is shown once, cut into passages. A passage is either evidence, with its relations beside
it, or the text between. So the page grows with the text plus the relations, and not with their product.
"""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from charbert_tf.inference.extracted import Extracted, Totals, probability_of
from charbert_tf.io.pages import page_environment

_MAX_RANGES = 3  # of relation numbers after one mention; more would drown the sentence
_PREVIEW_CHARACTERS = 160
_CHUNK_CHARACTERS = 1 << 16

_Entity = dict[str, Any]


class _Relation(NamedTuple):
    number: int  # within its document, from 1
    head: _Entity
    label: str
    tail: _Entity
    probability: float


class _Piece(NamedTuple):
    """A stretch of text inside which no mention starts or ends."""

    start: int
    text: str
    entity: _Entity | None  # the innermost mention that covers it
    is_related: bool
    ranges: list[tuple[int, int]]  # the numbers of the relations of the mentions that end here


class _Passage(NamedTuple):
    pieces: list[_Piece]
    groups: list[list[_Relation]]  # each has one head and one label; none if this is not evidence


def page_chunks(extracted: Iterable[Extracted], title: str) -> Iterator[str]:
    """The summary comes first but is known last, so the documents wait in a temporary file."""
    styles: dict[str, int] = {}  # of the entity types, in the order that they are met
    environment = page_environment(__package__ or "")
    environment.globals |= {"styles": styles, "max_ranges": _MAX_RANGES}
    template = environment.get_template("extracted_page.html.jinja")
    macros: Any = environment.get_template("extracted_document.html.jinja").module
    totals = Totals()
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as body:
        for one in extracted:
            totals.add(one)
            for entity in one.entities:
                styles.setdefault(entity["type"], len(styles))
            preview = " ".join(one.document.text[:_PREVIEW_CHARACTERS].split())
            body.write(macros.document(totals.documents, one, _passages(one), preview))
        body.seek(0)
        documents = iter(lambda: body.read(_CHUNK_CHARACTERS), "")
        yield from template.generate(title=title, totals=totals, documents=documents, macros=macros)


def _passages(extracted: Extracted) -> list[_Passage]:
    text, numbers = extracted.document.text, itertools.count(1)
    groups_at: dict[int, list[list[_Relation]]] = {}  # by where their passage starts
    cuts = {0, len(text)}
    for start, end, relations in _merged_evidence(extracted):
        groups_at[start] = _grouped(relations, extracted.entities, numbers)
        cuts |= {start, end}
    related = [relation for groups in groups_at.values() for group in groups for relation in group]
    passages: list[_Passage] = []
    for piece in _pieces(text, extracted.entities, related, cuts):
        if piece.start in cuts:
            passages.append(_Passage([], groups_at.get(piece.start, [])))
        passages[-1].pieces.append(piece)
    return [_trimmed(passage) for passage in passages if any(piece.text.strip() for piece in passage.pieces)]


def _merged_evidence(extracted: Extracted) -> list[tuple[int, int, list[dict[str, Any]]]]:
    """(start, end, relations) in order. Evidence that overlaps becomes one span."""
    merged: list[tuple[int, int, list[dict[str, Any]]]] = []
    pairs = zip(extracted.evidence, extracted.relations, strict=True)
    for (start, end), relation in sorted(pairs, key=lambda pair: pair[0]):
        if merged and start < merged[-1][1]:
            start, earlier_end, relations = merged.pop()
            end = max(end, earlier_end)
        else:
            relations = []
        relations.append(relation)
        merged.append((start, end, relations))
    return merged


def _grouped(
    relations: list[dict[str, Any]], entities: list[_Entity], numbers: Iterator[int]
) -> list[list[_Relation]]:
    """One drug often relates to a whole list. Its relations get one row, and numbers that make a range."""
    keys = sorted((r["entities"][0], r["label"], r["entities"][1], probability_of(r)) for r in relations)
    return [
        [_Relation(next(numbers), entities[head], label, entities[tail], p) for head, label, tail, p in group]
        for _, group in itertools.groupby(keys, key=lambda key: key[:2])
    ]


def _pieces(
    text: str, entities: list[_Entity], relations: list[_Relation], cuts: set[int]
) -> Iterator[_Piece]:
    """Mentions may overlap, which HTML elements cannot, so the text is cut wherever one starts or ends."""
    starting: dict[int, list[_Entity]] = defaultdict(list)
    for entity in sorted(entities, key=lambda entity: -entity["end"]):
        starting[entity["start"]].append(entity)
    numbers_at: dict[int, set[int]] = defaultdict(set)  # by where their mention ends
    for relation in relations:
        for mention in (relation.head, relation.tail):
            numbers_at[mention["end"]].add(relation.number)
    covering: list[_Entity] = []
    for start, end in itertools.pairwise(sorted({*cuts, *starting, *(entity["end"] for entity in entities)})):
        covering = [entity for entity in covering if entity["end"] > start] + starting.get(start, [])
        is_related = any(entity["end"] in numbers_at for entity in covering)
        ranges = _ranges(numbers_at.get(end, ()))
        yield _Piece(start, text[start:end], covering[-1] if covering else None, is_related, ranges)


def _ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """[(1, 3), (7, 7)] for 1, 2, 3 and 7."""
    runs = itertools.groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(run) for _, run in runs)]


def _trimmed(passage: _Passage) -> _Passage:
    """The page keeps line breaks, and those between two passages would show as empty lines."""
    pieces = passage.pieces
    pieces[0] = pieces[0]._replace(text=pieces[0].text.lstrip())
    pieces[-1] = pieces[-1]._replace(text=pieces[-1].text.rstrip())
    return passage
