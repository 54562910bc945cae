"""Raw text -> entities and relations: a tagger, and behind it a relation model."""

import bisect
import functools
import logging
from collections.abc import Sequence
from typing import NamedTuple, Self

import tensorflow as tf

from charbert_tf.batching.grouping import batches
from charbert_tf.batching.pipeline import Outputs, TextPipeline
from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.data.documents import Document, Entity
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.inference.extracted import Extracted
from charbert_tf.tasks.loading import load_task, task_class_of
from charbert_tf.tasks.task import Prediction, RelationFinder, Task
from charbert_tf.text.sentences import sentence_spans
from charbert_tf.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

Span = tuple[int, int]

_MAX_CONTEXT = 500  # characters of evidence on each side of a relation


class _Passage(NamedTuple):
    result: Extracted
    sentences: list[Span]
    entity_indices: list[int]
    example: Example

    @property
    def num_characters(self) -> int:
        return self.example.num_characters


def open_tagger(source: str) -> StoredModel:
    model = open_model(source)
    head = model.fine_tuned if model.is_fine_tuned else None
    if not (head and task_class_of(head, source).found_entity_types(head)):
        raise InputError(f"--tagger={source}: this model finds no entities; fine-tune one with --task=ner")
    return model


def load_tagger(source: str) -> Task:
    return load_task(open_tagger(source), source)


class Extractor:
    def __init__(self, relations: Task, tagger: Task | None, batch_size: int = 32) -> None:
        """`batch_size` counts sentences. Without a tagger, only `relate` works."""
        if tagger:
            _known_types(relations, tagger)
        assert isinstance(relations, RelationFinder)
        self._type_of = functools.cache(functools.partial(relations.entity_type, relations.head_config))
        self._relations, self._tagger, self._batch_size = relations, tagger, batch_size
        self.head = relations.head_config
        self._too_long = 0

    def report(self) -> None:
        if self._too_long:
            log.warning(self._relations.truncation_notice, self._too_long, self.head.max_seq_length)
        self._too_long = 0

    def __call__(self, documents: Sequence[Document]) -> list[Extracted]:
        sentences = [sentence_spans(document.text, "en") for document in documents]
        return self.relate(documents, sentences, self._find_entities(documents, sentences))

    def relate(
        self, documents: Sequence[Document], sentences: list[list[Span]], entities: list[list[Prediction]]
    ) -> list[Extracted]:
        """Each entity has a `type`, a `start` and an `end`."""
        results = [
            Extracted(document, own, [], []) for document, own in zip(documents, entities, strict=True)
        ]
        passages = (
            _Passage(result, spans, indices, example)
            for result, spans in zip(results, sentences, strict=True)
            for indices, example in self._passages(result, spans)
        )
        for batch in batches(passages, self._batch_size):
            examples = [example for *_, example in batch]
            self._too_long += self._relations.count_truncated(examples)
            found = self._relations.find_relations(examples)
            for (result, spans, indices, _), relations in zip(batch, found, strict=True):
                for relation in relations:
                    pair = [indices[index] for index in relation["entities"]]
                    result.relations.append(relation | {"entities": pair})
                    result.evidence.append(
                        _evidence(result.entities[min(pair)], result.entities[max(pair)], spans)
                    )
        return results

    def _find_entities(
        self, documents: Sequence[Document], sentences: list[list[Span]]
    ) -> list[list[Prediction]]:
        examples = [
            Example("", document.text[start:end])
            for document, spans in zip(documents, sentences, strict=True)
            for start, end in spans
        ]
        assert self._tagger is not None
        tagged = iter(self._tagger.predict_all(examples, self._batch_size))
        return [
            [
                entity | {"start": entity["start"] + offset, "end": entity["end"] + offset}
                for offset, _ in spans
                for entity in next(tagged)["entities"]
            ]
            for spans in sentences
        ]

    def _passages(self, result: Extracted, sentences: list[Span]) -> list[tuple[list[int], Example]]:
        """The sentences or the whole text, as the relation model reads them, with their entity indices."""
        document = result.document
        spans = sentences if self.head.relation_scope == "sentence" else [(0, len(document.text))]
        by_span: dict[int, list[int]] = {}
        for index, entity in enumerate(result.entities):
            if self._type_of(entity["type"]):
                by_span.setdefault(_sentence_of(entity, spans), []).append(index)
        passages = []
        for span, indices in by_span.items():
            start, end = spans[span]
            found = (result.entities[index] for index in indices)
            entities = tuple(
                Entity(e["start"] - start, e["end"] - start, self._type_of(e["type"])) for e in found
            )
            if len(entities) > 1:
                name = document.place or f"document {document.id}"
                passages.append((indices, Example(name, document.text[start:end], entities=entities)))
        return passages


class ServedExtractor(TextPipeline):
    """The same in one graph, for an export. Each text is read whole, so it should be one sentence."""

    def __init__(self, relations: Task, tagger: Task) -> None:
        if not relations.head_config.one_pass:
            raise InputError(
                "--tagger: only a one-pass relation model can be exported with a tagger; "
                "fine-tune one with --one_pass or --task=relations"
            )
        self._types = _known_types(relations, tagger)
        self._relations, self._tagger = relations.stateless(), tagger.stateless()

    def serve(self, *inputs: tf.Tensor) -> Outputs:
        entities = self._tagger.serve(*inputs)
        starts, names = entities["entity_starts"], entities["entity_types"]
        matches = names[:, :, None] == list(self._types)  # [texts, entities, known types]
        types = tf.gather(list(self._types.values()), tf.argmax(tf.cast(matches, tf.int32), 2))
        starts = tf.where(tf.reduce_any(matches, 2), starts, -1)
        return entities | self._relations.serve(*inputs, starts, entities["entity_ends"], types)

    def stateless(self) -> Self:
        return self

    def variables(self) -> list[tf.Variable]:
        return self._tagger.variables() + self._relations.variables()

    def tokenizers(self) -> list[Tokenizer]:
        return self._tagger.tokenizers() + self._relations.tokenizers()


def matching_types(relations: HeadConfig, tagger: HeadConfig) -> dict[str, str]:
    """The relation model's name for each entity type of the tagger that it knows."""
    found, finder = task_class_of(tagger, "").found_entity_types(tagger), task_class_of(relations, "")
    if not issubclass(finder, RelationFinder):
        raise InputError(f"a tagger goes with a relation model, but this one is for {relations.task}")
    types = {name: own for name in found if (own := finder.entity_type(relations, name))}
    if not types:
        raise InputError(
            f"the tagger finds {', '.join(found):.200}, and the {relations.task} model "
            "relates none of those; train both on the same entity types"
        )
    return types


def _known_types(relations: Task, tagger: Task) -> dict[str, str]:
    """`matching_types`, with a warning about the others."""
    types = matching_types(relations.head_config, tagger.head_config)
    if others := [name for name in tagger.found_entity_types(tagger.head_config) if name not in types]:
        log.warning(
            "the relation model knows no entities of type %s, so they get no relations", ", ".join(others)
        )
    return types


def _evidence(first: Prediction, last: Prediction, sentences: list[Span]) -> Span:
    """The sentences that hold two entities. A long one is clipped, or a table could grow quadratically."""
    start, end = sentences[_sentence_of(first, sentences)][0], sentences[_sentence_of(last, sentences)][1]
    return max(start, first["start"] - _MAX_CONTEXT), min(end, last["end"] + _MAX_CONTEXT)


def _sentence_of(entity: Prediction, sentences: list[Span]) -> int:
    return bisect.bisect_left(sentences, (entity["end"],)) - 1
