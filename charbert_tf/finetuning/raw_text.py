"""Scores a tagger and a relation model together, from the raw text of annotated documents."""

from collections.abc import Mapping, Sequence
from typing import Any

from charbert_tf.data.documents import Document
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.inference.batching import batches
from charbert_tf.inference.extraction import Extractor
from charbert_tf.progress import Progress
from charbert_tf.tasks.metrics import NO_LABEL, precision_recall_f1

_DOCUMENTS_AT_ONCE = 16


def score_raw_text(extractor: Extractor, splits: Mapping[str, Sequence[Example]]) -> dict[str, Any]:
    """A relation is correct if both spans and the label are. A missed entity's relations are misses."""
    if extractor.head.concept_level:
        raise InputError(
            "--tagger: a tagger gives no concept ids, so relations between concepts cannot be scored"
        )
    return {
        split: _score(extractor, split, examples)
        for split, examples in splits.items()
        if examples and all(example.is_labelled for example in examples)
    }


def _score(extractor: Extractor, split: str, examples: Sequence[Example]) -> dict[str, Any]:
    # DDI and ChemProt have no direction, whichever way the model was trained.
    is_directed = extractor.head.one_pass and not extractor.head.symmetric
    ordered: Any = tuple if is_directed else frozenset
    gold, found = set(), set()
    with Progress(f"Reading raw {split} text", len(examples)) as progress:
        for batch in batches(examples, _DOCUMENTS_AT_ONCE):
            extracted = extractor([Document(example.id, example.text) for example in batch])
            for example, result in zip(batch, extracted, strict=True):
                # A tagger's entity has no fragments, so it never equals a discontinuous one.
                spans = [(entity.start, entity.end, entity.fragments) for entity in example.entities or ()]
                for relation in example.relations or ():
                    pair = ordered(spans[int(index)] for index in (relation.head, relation.tail))
                    gold.add((example.id, pair, relation.label or NO_LABEL))
                spans = [(entity["start"], entity["end"], None) for entity in result.entities]
                found |= {
                    (example.id, ordered(spans[index] for index in row["entities"]), row["label"])
                    for row in result.relations
                }
            progress.advance(len(batch))
    relations = list(gold | found)
    true, predicted = ([r[2] if r in side else NO_LABEL for r in relations] for side in (gold, found))
    return {
        **precision_recall_f1(true, predicted, sorted({r[2] for r in relations})),
        "examples": len(examples),
    }
