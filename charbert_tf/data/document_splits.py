"""Splits of whole documents: holding some out, and making each an example of relation extraction."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from charbert_tf.data.documents import Document, DocumentSet
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.split_files import SPLITS
from charbert_tf.data.splits import held_out_documents
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)


def with_flagged(
    corpus: Mapping[str, DocumentSet], flagged: Mapping[str, DocumentSet]
) -> dict[str, DocumentSet]:
    """Documents that a flag assigns to one split are not also used for the split of their name or folder."""
    taken = {(document.id, document.text) for found in flagged.values() for document in found.documents}
    splits = dict(flagged)
    for split, found in corpus.items():
        if split in flagged:
            continue
        if kept := [document for document in found.documents if (document.id, document.text) not in taken]:
            splits[split] = replace(found, documents=kept)
        if moved := len(found.documents) - len(kept):
            log.info("Documents left out of the %s set, as a flag gives them to another: %d.", split, moved)
    return {split: splits[split] for split in SPLITS if split in splits}


def with_dev_set(corpus: Mapping[str, DocumentSet], needs_training: bool) -> dict[str, DocumentSet]:
    """Logs the size of each split, and holds out training documents if there is no dev set."""
    if needs_training and "train" not in corpus:
        raise InputError(
            f"found {' and '.join(found.name for found in corpus.values())} but no training set; "
            "put `train` in its name, or pass --train_file"
        )
    splits = {split: corpus[split] for split in SPLITS if split in corpus}
    for split, found in splits.items():
        log.info("The %s set: %d documents from %s.", split, len(found.documents), found.name)
        if split != "train" and "train" in splits:
            seen = {document.text for document in splits["train"].documents}
            if repeats := sum(document.text in seen for document in found.documents):
                log.warning("Documents of the %s set whose text is also in training: %d.", split, repeats)
    if "train" in splits and "dev" not in splits:
        splits["train"], splits["dev"] = _hold_out(splits["train"])
    return {split: splits[split] for split in SPLITS if split in splits}


def _hold_out(train: DocumentSet) -> tuple[DocumentSet, DocumentSet]:
    ids = [document.id for document in train.documents]
    # Reading by pairs sees only the documents that have a candidate pair, and must hold out the same ones.
    with_pairs = [d.id for d in train.documents if any(pair.id is not None for pair in d.relations)]
    held_out = held_out_documents(with_pairs if len(with_pairs) > 1 else ids, train.name, others=ids)
    kept_texts = {document.text for document in train.documents if document.id not in held_out}
    kept = [document for document in train.documents if document.text in kept_texts]
    dev = [document for document in train.documents if document.text not in kept_texts]
    if not dev:
        raise InputError(
            f"{train.name}: no dev set, and none can be held out because the texts repeat; add one"
        )
    log.info("No dev set: holding out %d of %d training documents.", len(dev), len(ids))
    return replace(train, documents=kept), replace(train, documents=dev)


def relation_documents(
    corpus: Mapping[str, DocumentSet], own_labels: Sequence[str], labels: Sequence[str] | None
) -> Splits:
    """An example for each document, with its positive relations. The last of `own_labels` is the negative."""
    examples = {
        split: relation_examples(found.documents, own_labels[-1], may_be_unlabelled=split == "test")
        for split, found in with_dev_set(corpus, needs_training=labels is None).items()
    }
    train, dev, test = (examples.get(split, []) for split in SPLITS)
    return Splits(train, dev, test, tuple(own_labels if labels is None else labels))


def relation_examples(documents: Sequence[Document], negative: str, may_be_unlabelled: bool) -> list[Example]:
    has_labels = any(relation.label is not None for d in documents for relation in d.relations)
    return [
        Example(
            document.id,
            document.text,
            entities=document.entities,
            relations=tuple(relation for relation in document.relations if relation.label != negative)
            if has_labels or not may_be_unlabelled
            else None,
        )
        for document in documents
    ]
