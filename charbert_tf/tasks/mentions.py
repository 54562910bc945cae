"""Examples with entities -> the texts and arrays that a one-pass relation model reads."""

import bisect
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.data.documents import Entity
from charbert_tf.data.examples import Example
from charbert_tf.tasks.entity_pairs import NOT_PAIRED, Entities
from charbert_tf.text.sentences import sentence_spans

Argument = int | str  # the head or tail of a relation: the index of an entity, or a concept id


class Source(NamedTuple):
    """Where a mention came from."""

    example: int
    entity: int
    argument: Argument | None


class Mentions(NamedTuple):
    texts: list[str]  # the sentences or documents that have two mentions at least
    entities: Entities  # of NumPy arrays
    sources: list[Source]
    numbers: dict[tuple[int, Argument], int]  # (example, argument) -> its number in `entities.arguments`


def mentions_of(
    examples: Sequence[Example], head: HeadConfig, type_patterns: Sequence[str], split_sentences: bool
) -> Mentions:
    """An entity of a type that the model does not know stays ordinary text."""

    @functools.cache
    def type_id(name: str | None) -> int | None:
        return next((i for i, pattern in enumerate(type_patterns) if re.fullmatch(pattern, name or "")), None)

    texts: list[str] = []
    rows: list[tuple[int, ...]] = []
    sources: list[Source] = []
    numbers: dict[tuple[int, Argument], int] = {}
    types: dict[int, int] = {}  # a concept keeps the type of its first mention
    for index, example in enumerate(examples):
        entities = example.entities or ()
        spans = [(0, len(example.text))]
        if split_sentences and head.relation_scope == "sentence" and entities:
            spans = sentence_spans(example.text, "en", [(e.start, e.end) for e in entities]) or spans
        by_span: dict[int, list[tuple[int, Argument | None, int]]] = {}
        for at, argument in _arguments(example, head.concept_level):
            if (type_ := type_id(entities[at].type)) is not None:
                span = max(0, bisect.bisect_left(spans, (entities[at].end,)) - 1)
                by_span.setdefault(span, []).append((at, argument, type_))
        for span, found in sorted(by_span.items()):
            if len(found) < 2:
                continue
            offset, limit = spans[span]
            for at, argument, type_ in found:
                number = NOT_PAIRED
                if argument is not None:
                    number = numbers.setdefault((index, argument), len(numbers))
                    type_ = types.setdefault(number, type_)
                start, end = (
                    min(max(at - offset, 0), limit - offset) for at in _first_fragment(entities[at])
                )
                rows.append((len(texts), start, end, type_, number))
                sources.append(Source(index, at, argument))
            texts.append(example.text[offset:limit])
    columns = np.array(rows, np.int64).reshape(-1, len(Entities._fields)).T
    return Mentions(texts, Entities(*columns), sources, numbers)


def _arguments(example: Example, concept_level: bool) -> Iterator[tuple[int, Argument | None]]:
    """Each entity's index, and what it stands for. A composite mention comes once for each concept."""
    entities = example.entities or ()
    has_ids = any(entity.concepts for entity in entities)
    for index, entity in enumerate(entities):
        if not concept_level:
            yield index, index
        elif has_ids:
            yield from ((index, concept) for concept in entity.concepts or (None,))
        else:  # as behind a tagger: mentions with the same type and name are one concept
            yield index, f"{entity.type}:{example.text[entity.start : entity.end].lower()}"


def _first_fragment(entity: Entity) -> tuple[int, int]:
    """In "calcium and magnesium salts", the whole span of "calcium salts" would hide the "and"."""
    return min(entity.fragments) if entity.fragments else (entity.start, entity.end)
