"""--task=relations: the relations of any annotated corpus, between mentions or between concepts."""

import bisect
import dataclasses
import logging
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.data.documents import Relation
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.requests import Request
from charbert_tf.data.tag_schemes import UNTYPED
from charbert_tf.errors import InputError
from charbert_tf.tasks.metrics import NO_LABEL, precision_recall_f1
from charbert_tf.tasks.relation_task import RelationTask, public_fields
from charbert_tf.tasks.task import Comparison, Gold, Prediction, ReportText
from charbert_tf.text.sentences import sentence_spans

log = logging.getLogger(__name__)

_MAX_SHARE_ACROSS_SENTENCES = 0.1  # of the training relations; with more, whole documents are read


class Relations(RelationTask):
    """An example is a document."""

    kind = "relations"
    flags = ("keep_entity_names", "doc_stride", "symmetric", "relation_scope", "negative_label")
    default_max_seq_length = 512
    splits_sentences = True
    report_text = ReportText("keeps the relations that more than half of its seeds found")

    @classmethod
    def prepare(cls, data: Splits, flags: dict[str, Any], trained: HeadConfig | None) -> Splits:
        """Drops the relations of a --negative_label, and marks symmetric ones so that either order scores."""
        negative = trained.labels[-1] if trained else flags.get("negative_label")
        if negative in data.labels:
            labels = (*(label for label in data.labels[:-1] if label != negative), negative)
            data = _with_relations(data, lambda relations: (r for r in relations if r.label != negative))
            data = dataclasses.replace(data, labels=labels)
        symmetric = trained.symmetric if trained else flags.get("symmetric", _looks_symmetric(data.train))
        return _with_relations(data, _as_symmetric) if symmetric else data

    @classmethod
    def new_head(cls, defaults: HeadConfig, data: Splits) -> HeadConfig:
        """The candidate pairs are those of the entity types that the training set relates."""
        relations = [(example, relation) for example in data.train for relation in example.relations or ()]
        symmetric = any(relation.symmetric for _, relation in relations)
        concept_level = any(isinstance(relation.head, str) for _, relation in relations)
        found = Counter(entity.type or UNTYPED for example in data.train for entity in example.entities or ())
        # Types match whatever their case, so each keeps its commonest spelling.
        types = {name.casefold(): name for name, _ in reversed(found.most_common())}
        counts = Counter(
            (types[head.casefold()], types[tail.casefold()])
            for example in data.train
            for head, tail in _related_types(example)
        )
        pairs: list[tuple[str, str]] = []
        for pair, _ in counts.most_common():
            if not (symmetric and pair[::-1] in pairs):
                pairs.append(pair)
        whole = concept_level or _share_across_sentences(data.train) > _MAX_SHARE_ACROSS_SENTENCES
        return dataclasses.replace(
            defaults,
            one_pass=True,
            negative_label=data.labels[-1],
            entity_types=tuple(sorted(types.values())),
            type_pairs=tuple(sorted(pairs)),
            symmetric=symmetric,
            concept_level=concept_level,
            relation_scope="document" if whole else "sentence",
            keep_entity_names=True,
        )

    @classmethod
    def continued_head(cls, trained: HeadConfig, new: HeadConfig) -> HeadConfig:
        kept = {"max_seq_length": trained.max_seq_length, "keep_entity_names": trained.keep_entity_names}
        return dataclasses.replace(new, **kept)  # type: ignore[arg-type]

    def features(self, examples: Sequence[Example]) -> Any:
        head = self.head_config
        log.info(
            "Relations are %s, between %s, within a %s. Candidates: %s.",
            "symmetric" if head.symmetric else "directed",
            "concepts" if head.concept_level else "mentions",
            head.relation_scope,
            f"{', '.join(' and '.join(pair) for pair in head.type_pairs):.300}",
        )
        return super().features(examples)

    def type_patterns(self) -> list[str]:
        """An entity with no type is of the only type, or of the one that untyped training entities got."""
        types = self.head_config.entity_types
        return [
            f"{pattern}|" if len(types) == 1 or name == UNTYPED else pattern
            for name, pattern in zip(types, super().type_patterns(), strict=True)
        ]

    @classmethod
    def entity_type(cls, head: HeadConfig, name: str) -> str | None:
        return next((own for own in head.entity_types if own.casefold() == name.casefold()), None)

    def request_examples(self, request: Request) -> list[Example]:
        if request.entities is None:
            raise InputError(
                f"{request.place}: this model needs to know the entities. Give `text` and `entities`, "
                "or find them with --tagger"
            )
        types = self.head_config.entity_types
        for number, entity in enumerate(request.entities, 1):
            if not (
                self.entity_type(self.head_config, entity.type or UNTYPED)
                or (len(types) == 1 and not entity.type)
            ):
                cause = f"unknown type {entity.type!r:.60}" if entity.type else "no type"
                raise InputError(f"{request.place}, entity {number}: {cause}; use {', '.join(types):.300}")
        return [dataclasses.replace(request.example, entities=request.entities)]

    def response(self, request: Request, predictions: Sequence[Prediction]) -> Prediction:
        has_ids = self.head_config.concept_level and any(entity.concepts for entity in request.entities or ())
        return {
            "relations": [
                public_fields(row) | ({"concepts": list(row["arguments"])} if has_ids else {})
                for row in predictions[0]["relations"]
            ]
        }

    def item_predictions(
        self, examples: Sequence[Example], predictions: Sequence[Prediction]
    ) -> list[Prediction]:
        return [
            {
                "relations": [
                    _stored(
                        row["arguments"][0],
                        row["arguments"][1],
                        row["label"],
                        row["probabilities"][row["label"]],
                    )
                    for row in prediction["relations"]
                    if row["label"] != self.labels[-1]
                ]
            }
            for prediction in predictions
        ]

    @classmethod
    def score(cls, gold: Gold, predictions: Sequence[Prediction]) -> dict[str, Any]:
        """Every gold relation counts, also one that the model has no candidate pair or no label for."""
        compared = [
            (true, given)
            for example, prediction in zip(gold.examples, predictions, strict=True)
            for _, true, given, _ in _aligned(example, prediction)
        ]
        true, predicted = [pair[0] for pair in compared], [pair[1] for pair in compared]
        classes = sorted({*gold.labels[:-1], *true} - {NO_LABEL})
        scores = precision_recall_f1(true, predicted, classes if compared else [])
        related = sum(one != NO_LABEL for one in true) + sum(one != NO_LABEL for one in predicted)
        both = sum(NO_LABEL not in pair for pair in compared)
        return {**scores, "unlabelled_f1": 2 * both / max(related, 1), "examples": len(gold.examples)}

    @classmethod
    def vote(cls, predictions: Sequence[Prediction]) -> Prediction:
        votes = defaultdict(list)
        for row in (row for prediction in predictions for row in prediction["relations"]):
            votes[row["head"], row["tail"], row["label"]].append(row["probability"])
        return {
            "relations": [
                _stored(head, tail, label, statistics.fmean(probabilities))
                for (head, tail, label), probabilities in votes.items()
                if 2 * len(probabilities) > len(predictions)
            ]
        }

    @classmethod
    def compare(cls, example: Example, prediction: Prediction) -> Iterator[Comparison]:
        for pair, true, given, probability in _aligned(example, prediction):
            names = " and ".join(_name(example, argument) for argument in pair)
            yield Comparison(true or "none", given or "none", probability, subject=names)

    @classmethod
    def confusion_labels(cls, labels: Sequence[str]) -> list[str]:
        return [*labels[:-1], "none"]


def _stored(head: int | str, tail: int | str, label: str, probability: float) -> Prediction:
    return {"head": head, "tail": tail, "label": label, "probability": probability}


def _aligned(example: Example, prediction: Prediction) -> Iterator[tuple[tuple[Any, Any], str, str, float]]:
    """(pair, gold label, predicted label, its probability) for each gold or predicted relation."""
    gold: dict[tuple[Any, Any], set[str]] = defaultdict(set)
    aliases: dict[tuple[Any, Any], tuple[Any, Any]] = {}  # either order of a symmetric pair -> its key
    for relation in example.relations or ():
        pair = relation.head, relation.tail
        gold[aliases.setdefault(pair, pair)].add(relation.label or NO_LABEL)
        if relation.symmetric:
            aliases.setdefault(pair[::-1], aliases[pair])
    for row in prediction["relations"]:
        pair = row["head"], row["tail"]
        left = gold[aliases.get(pair, pair)]
        true = row["label"] if row["label"] in left else min(left, default=NO_LABEL)
        left.discard(true)
        yield pair, true, row["label"], row["probability"]
    yield from ((pair, label, NO_LABEL, 0.0) for pair, labels in gold.items() for label in sorted(labels))


def _name(example: Example, argument: int | str) -> str:
    entities = example.entities or ()
    if isinstance(argument, int):
        return example.text[entities[argument].start : entities[argument].end]
    mentions = (example.text[e.start : e.end] for e in entities if argument in (e.concepts or ()))
    return next(mentions, argument)


def _looks_symmetric(examples: Sequence[Example]) -> bool:
    """Relations between concepts have no direction in PubTator and BioC. Others may be given both ways."""
    found = {
        (n, r.head, r.tail, r.label) for n, example in enumerate(examples) for r in example.relations or ()
    }
    return all(isinstance(head, str) or (n, tail, head, label) in found for n, head, tail, label in found)


def _with_relations(data: Splits, change: Callable[[Sequence[Relation]], Iterable[Relation]]) -> Splits:
    train, dev, test = (
        [
            e if e.relations is None else dataclasses.replace(e, relations=tuple(change(e.relations)))
            for e in split
        ]
        for split in (data.train, data.dev, data.test)
    )
    return dataclasses.replace(data, train=train, dev=dev, test=test)


def _as_symmetric(relations: Sequence[Relation]) -> Iterable[Relation]:
    distinct: dict[Any, Relation] = {}
    for relation in relations:
        key = frozenset((relation.head, relation.tail)), relation.label
        distinct.setdefault(key, dataclasses.replace(relation, symmetric=True))
    return distinct.values()


def _related_types(example: Example) -> Iterator[tuple[str, str]]:
    types: dict[int | str, str] = {}
    for index, entity in enumerate(example.entities or ()):
        for argument in (index, *(entity.concepts or ())):
            types.setdefault(argument, entity.type or UNTYPED)  # type: ignore[arg-type]
    for relation in example.relations or ():
        if relation.head in types and relation.tail in types:
            yield types[relation.head], types[relation.tail]


def _share_across_sentences(examples: Sequence[Example]) -> float:
    crosses = []
    for example in (example for example in examples if example.relations):
        entities = example.entities or ()
        spans = sentence_spans(example.text, "en", [(entity.start, entity.end) for entity in entities])
        sentence = [bisect.bisect_left(spans, (entity.end,)) for entity in entities]
        crosses += [sentence[int(r.head)] != sentence[int(r.tail)] for r in example.relations or ()]
    return statistics.fmean(crosses or [0])
