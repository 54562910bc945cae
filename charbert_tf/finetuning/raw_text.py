"""Scores a tagger and a relation model together, from the raw text of annotated documents."""

from collections.abc import Sequence
from typing import Any

from charbert_tf.batching.grouping import batches
from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.data.documents import Document
from charbert_tf.data.examples import Example
from charbert_tf.data.split_files import DataFiles
from charbert_tf.errors import InputError
from charbert_tf.inference.extraction import Extractor, matching_types, open_tagger
from charbert_tf.progress import Progress
from charbert_tf.tasks.loading import load_task, task_class_of
from charbert_tf.tasks.metrics import NO_LABEL, precision_recall_f1
from charbert_tf.tasks.table import TASKS
from charbert_tf.tasks.task import Task

_DOCUMENTS_AT_ONCE = 16


class RawTextScorer:
    """A relation is correct if both spans and the label are. A missed entity's relations are misses."""

    def __init__(self, tagger: str, head: HeadConfig, files: DataFiles) -> None:
        """It is made before training, so that a mistake shows at once. It runs no op yet."""
        if head.concept_level:
            raise InputError("--tagger: a tagger gives no concept ids, so it cannot be scored on this corpus")
        self._source, self._tagger = tagger, open_tagger(tagger)
        assert self._tagger.fine_tuned is not None
        matching_types(head, self._tagger.fine_tuned)
        documents = TASKS[head.task].read_documents(files, head.labels)
        self._documents = task_class_of(head, "").prepare(documents, {}, head)

    def __call__(self, task: Task, splits: Sequence[str], batch_size: int) -> dict[str, Any]:
        extractor = Extractor(task, load_task(self._tagger, self._source), batch_size)
        return {
            split: _score(extractor, split, examples)
            for split in splits
            if (examples := getattr(self._documents, split)) and all(e.is_labelled for e in examples)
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
