"""Corpora that list candidate pairs, DDI and ChemProt, as an example a pair or an example a sentence.

In their documents, a relation that has an id is a candidate pair, and lies in one sentence. A relation
without an id is a gold relation that no candidate stands for.
"""

import bisect
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.data.documents import Document, DocumentSet, Relation
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.relations import RelationScheme, relation_splits
from charbert_tf.data.split_files import SPLITS
from charbert_tf.data.splits import RawSplit, SourcedExample
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)


def pair_splits(
    scheme: RelationScheme,
    corpus: Mapping[str, DocumentSet],
    tables: Mapping[str, RawSplit],
    labels: Sequence[str] | None,
) -> Splits:
    """A masked copy of the sentence for each pair. A split in `tables` replaces the corpus's."""
    corpus = {split: found for split, found in corpus.items() if split not in tables}
    raw_splits = {split: _pair_rows(scheme, found) for split, found in corpus.items()} | dict(tables)
    splits = relation_splits(scheme, raw_splits, labels)
    if not scheme.misses_relations:
        return splits
    missed: dict[str, list[str]] = {split: [] for split in corpus}
    # A missed relation follows its document into the held-out dev set.
    held_out = set()
    if "train" in corpus and "dev" not in raw_splits:
        held_out, missed["dev"] = {example.id.rsplit(".", 2)[0] for example in splits.dev}, []
    for split, found in corpus.items():
        lost = [(d.id, r.label or "") for d in found.documents for r in d.relations if r.id is None]
        for document, label in lost:
            missed["dev" if split == "train" and document in held_out else split].append(label)
        if lost:
            log.info(
                "%s: gold relations that cross sentences or are a pair's second label, scored as missed: %d.",
                *(found.name, len(lost)),
            )
    return replace(splits, missed=missed)


def sentence_splits(
    scheme: RelationScheme, corpus: Mapping[str, DocumentSet], labels: Sequence[str] | None
) -> Splits:
    """An example for each sentence that has a pair, with the labels, misses and hold-out of `pair_splits`."""
    pairs = pair_splits(scheme, corpus, {}, labels)
    train, dev, test = (
        [sentence for document in corpus[split].documents for sentence in _sentences(document)]
        if split in corpus
        else []
        for split in SPLITS
    )
    if train and not dev:
        # If a training document has the masked text of one pair, the model has seen the whole sentence.
        held_out = {example.id for example in pairs.dev}
        is_dev = [all(pair.id in held_out for pair in sentence.relations or ()) for sentence in train]
        dev = [sentence for sentence, held in zip(train, is_dev, strict=True) if held]
        train = [sentence for sentence, held in zip(train, is_dev, strict=True) if not held]
        if not dev:
            raise InputError(
                f"{corpus['train'].name}: no dev set, and none can be held out as the texts repeat; add one"
            )
    log.info("Those pairs are in %d training, %d dev and %d test sentences.", len(train), len(dev), len(test))
    return replace(pairs, train=train, dev=dev, test=test)


def masked_table(path: Path, cure: str) -> InputError:
    return InputError(
        f"{path}: a table like BLUE's has a copy of the sentence for each pair, with only that pair marked, "
        f"but --one_pass and --tagger need the offsets of all entities; {cure}, or drop the flag"
    )


def entities_by_sentence(document: Document) -> list[list[int]]:
    """For each sentence, the indices of the entities that start in it, or in the whitespace before it."""
    ends = [end for _, end in document.sentences or ()]
    groups: list[list[int]] = [[] for _ in ends]
    for index, entity in enumerate(document.entities):
        groups[bisect.bisect_right(ends, entity.start)].append(index)
    return groups


def _pair_rows(scheme: RelationScheme, found: DocumentSet) -> RawSplit:
    rows = [
        SourcedExample(example, f"{document.place}, pair {example.id}")
        for document in found.documents
        for sentence in _sentences(document)
        for example in scheme.pair_examples(sentence)
    ]
    return RawSplit(found.name, rows)


def _sentences(document: Document) -> Iterator[Example]:
    groups = entities_by_sentence(document)
    # From an entity's index in the document to its sentence, and to its index there.
    places = {index: (number, at) for number, group in enumerate(groups) for at, index in enumerate(group)}
    pairs: dict[int, list[Relation]] = {}
    for pair in document.relations:
        if pair.id is not None:
            (number, head), (_, tail) = places[int(pair.head)], places[int(pair.tail)]
            pairs.setdefault(number, []).append(Relation(head, tail, pair.label, pair.id))
    for number, (start, end) in enumerate(document.sentences or ()):
        if number in pairs:
            entities = [document.entities[index] for index in groups[number]]
            # A mention may include a space at the sentence's edge.
            start, end = min(start, *(e.start for e in entities)), max(end, *(e.end for e in entities))
            yield Example(
                f"{document.id}.s{number}",
                document.text[start:end],
                entities=tuple(entity.shifted(-start) for entity in entities),
                relations=tuple(pairs[number]),
            )
