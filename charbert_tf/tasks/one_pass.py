"""DDI and ChemProt with --one_pass. An example is a sentence, but each official pair is still scored."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.data.documents import Entity
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.requests import Request
from charbert_tf.errors import InputError
from charbert_tf.tasks.classification import Classification, cross_entropy
from charbert_tf.tasks.relation_task import RelationTask, public_fields
from charbert_tf.tasks.table import relation_scheme
from charbert_tf.tasks.task import Comparison, Gold, Prediction


class OnePass(RelationTask):
    kind = Classification.kind
    flags = ("keep_entity_names", "doc_stride")
    report_text = Classification.report_text

    @classmethod
    def new_head(cls, defaults: HeadConfig, data: Splits) -> HeadConfig:
        scheme = relation_scheme(defaults.task)
        return dataclasses.replace(
            defaults,
            markers=(),
            one_pass=True,
            entity_types=tuple(scheme.entity_types),
            type_pairs=(scheme.type_pair,),
            symmetric=True,
            keep_entity_names=scheme.keep_entity_names,
        )

    def type_patterns(self) -> list[str]:
        names = relation_scheme(self.head_config.task).entity_types.values()
        return ["(?s).*"] if len(names) == 1 else [f"(?is).*(?:{name.pattern}).*" for name in names]

    @classmethod
    def entity_type(cls, head: HeadConfig, name: str) -> str | None:
        return relation_scheme(head.task).find_type(name)

    def request_examples(self, request: Request) -> list[Example]:
        """A sentence with two markers in place of entities is read too, as the paper's models read it."""
        scheme, text = relation_scheme(self.head_config.task), request.example.text
        if request.entities is not None:
            scheme.entity_pairs(request)  # refuses entities of the wrong types
            return [dataclasses.replace(request.example, entities=request.entities)]
        found = list(re.finditer("|".join(map(re.escape, scheme.markers)), text, re.IGNORECASE))
        if len(found) == 1 and found[0][0].upper() == scheme.markers[-1]:  # two entities that overlap
            found, types = found * 2, scheme.type_pair
        else:
            types = tuple(scheme.find_type(match[0]) or "" for match in found)  # type: ignore[assignment]
        if sorted(types) != sorted(scheme.type_pair):
            raise InputError(
                f"{request.place}: this model needs to know the entities. Give `text` and `entities`, or "
                f"mark one pair with {scheme.markers[0]} and {scheme.markers[-2]}, or use --tagger"
            )
        entities = tuple(Entity(*match.span(), type_) for match, type_ in zip(found, types, strict=True))
        # The markers are spelt alike, which would tell the model that they are the same drug.
        for match, name in zip(found, "XY", strict=True):
            text = text[: match.start()] + name.ljust(len(match[0])) + text[match.end() :]
        return [dataclasses.replace(request.example, text=text, entities=entities)]

    def response(self, request: Request, predictions: Sequence[Prediction]) -> Prediction:
        relations = [public_fields(relation) for relation in predictions[0]["relations"]]
        if request.entities is not None:
            return {"relations": sorted(relations, key=lambda relation: relation["entities"])}
        return _label_fields(relations[0]) if relations else self._no_relation()

    @classmethod
    def items(cls, task: str, examples: Sequence[Example]) -> Sequence[Example]:
        return [pair for example in examples for pair in relation_scheme(task).pair_examples(example)]

    def item_predictions(
        self, examples: Sequence[Example], predictions: Sequence[Prediction]
    ) -> list[Prediction]:
        rows = []
        for example, prediction in zip(examples, predictions, strict=True):
            by_pair = {frozenset(row["entities"]): row for row in prediction["relations"]}
            for pair in example.relations or ():
                row = by_pair.get(frozenset((pair.head, pair.tail)))
                rows.append(_label_fields(row) if row else self._no_relation())
        return rows

    def _no_relation(self) -> Prediction:
        """For two entities that share no window."""
        negative = self.labels[-1]
        return {
            "label": negative,
            "probabilities": {label: float(label == negative) for label in self.labels},
        }

    def evaluate(
        self, items: Sequence[Example], predictions: Sequence[Prediction], missed: Sequence[str]
    ) -> dict[str, Any]:
        return {"loss": cross_entropy(items, predictions), **super().evaluate(items, predictions, missed)}

    @classmethod
    def score(cls, gold: Gold, predictions: Sequence[Prediction]) -> dict[str, Any]:
        return Classification.score(gold, predictions)

    @classmethod
    def vote(cls, predictions: Sequence[Prediction]) -> Prediction:
        return Classification.vote(predictions)

    @classmethod
    def compare(cls, example: Example, prediction: Prediction) -> Iterator[Comparison]:
        return Classification.compare(example, prediction)


def _label_fields(relation: Prediction) -> Prediction:
    return {"label": relation["label"], "probabilities": relation["probabilities"]}
