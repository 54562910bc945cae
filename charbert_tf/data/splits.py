"""The last steps of every reader: checking the splits, and holding out a dev set if there is none."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from charbert_tf.data.examples import Example, Splits
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)

_MIN_DOCUMENTS = 5  # with fewer, one document is more than a fifth

DEV_SHARE = 0.2


@dataclass(frozen=True)
class SourcedExample:
    """An example with where it came from."""

    example: Example
    place: str  # "FILE, line N"
    document: str | None = None  # the examples of one document are held out together
    type_places: Mapping[str, str] | None = None  # in tagging, where each entity type first occurs


@dataclass(frozen=True)
class RawSplit:
    """One split, as it was read."""

    name: str  # of the file or folder
    rows: list[SourcedExample]

    def __post_init__(self) -> None:
        if not self.rows:
            raise InputError(f"{self.name}: holds no examples; fill it or remove it")


def check_splits(raw_splits: Mapping[str, RawSplit], needs_training: bool) -> None:
    """Checks that only the test set lacks labels, and that either all examples are pairs or none is."""
    first = next(iter(raw_splits.values())).rows[0]
    if needs_training and "train" not in raw_splits:
        raise InputError(
            f"found {' and '.join(raw.name for raw in raw_splits.values())} but no training set; "
            "put `train` in its name, or pass --train_file"
        )
    for split, raw in raw_splits.items():
        unlabelled = [row for row in raw.rows if not row.example.is_labelled]
        if unlabelled and split != "test":
            raise InputError(f"{unlabelled[0].place}: no label; only the test set may be unlabelled")
        if 0 < len(unlabelled) < len(raw.rows):
            raise InputError(f"{unlabelled[0].place}: no label; label all of the test set or none of it")
        for row in raw.rows:
            if (row.example.text_pair is None) != (first.example.text_pair is None):
                one, two = (row, first) if row.example.text_pair is None else (first, row)
                raise InputError(f"{one.place}: one text, but {two.place} has two; make them agree")


def require_pairs(raw: RawSplit) -> None:
    if raw.rows[0].example.text_pair is None:
        raise InputError(
            f"{raw.rows[0].place}: one text, but this task takes two; name the other with --text_pair_column"
        )


def to_splits(
    raw_splits: Mapping[str, RawSplit],
    labels: Sequence[str],
    find_documents: Callable[[list[Example]], list[str]] | None = None,
) -> Splits:
    """Logs the size of each split, and holds out part of the training set if there is no dev set."""
    for split, raw in raw_splits.items():
        kind = "examples" if raw.rows[0].example.is_labelled else "unlabelled examples"
        log.info("The %s set: %d %s from %s.", split, len(raw.rows), kind, raw.name)
    train, dev, test = (
        [row.example for row in raw_splits[split].rows] if split in raw_splits else []
        for split in ("train", "dev", "test")
    )
    if train and not dev:
        documents = find_documents(train) if find_documents else _documents(raw_splits["train"].rows)
        train, dev = hold_out(train, documents, raw_splits["train"].name)
    return Splits(train, dev, test, tuple(labels))


def _documents(rows: Sequence[SourcedExample]) -> list[str]:
    texts = [f"{row.example.text}\t{row.example.text_pair}" for row in rows]
    count = len({row.document for row in rows if row.document})
    if count >= _MIN_DOCUMENTS:
        return [row.document or text for row, text in zip(rows, texts, strict=True)]
    if count:
        log.info("Too few documents (%d) to hold out whole ones: counting each text as one.", count)
    return texts


def hold_out(
    examples: Sequence[Example], documents: Sequence[str], name: str
) -> tuple[list[Example], list[Example]]:
    """Returns (train, dev) with no text in both. `documents` names each example's document.

    Whole documents are held out, except for examples whose text also occurs in a training document.
    """
    held_out = held_out_documents(documents, name)
    # Merging documents that share a text would not work: headings and stock phrases would merge them all.
    kept = {_texts(e) for e, document in zip(examples, documents, strict=True) if document not in held_out}
    train: list[Example] = []
    dev: list[Example] = []
    for example in examples:
        (train if _texts(example) in kept else dev).append(example)
    if not dev:
        raise InputError(f"{name}: no dev set, and none can be held out because the texts repeat; add one")
    log.info(
        "No dev set: holding out %d of %d training documents (%d of %d examples).",
        len(held_out),
        len(set(documents)),
        len(dev),
        len(examples),
    )
    if repeats := sum(document in held_out for document in documents) - len(dev):
        log.info(
            "Held-out examples kept for training, as a training document has the same text: %d.", repeats
        )
    return train, dev


def held_out_documents(documents: Iterable[str], name: str, others: Iterable[str] = ()) -> set[str]:
    """A fifth of `documents`, and about a fifth of `others`, which have no say in the choice of the first."""

    # Ranking by a hash gives one split for every seed, platform and order of rows, so scores can be compared.
    def rank(document: str) -> bytes:
        return hashlib.sha256(document.encode()).digest()

    ranked = sorted(set(documents), key=rank)
    if len(ranked) < 2:
        raise InputError(
            f"{name}: no dev set, and none can be held out because all training examples come from one "
            "document; add a dev set or more documents"
        )
    held_out = ranked[: max(1, round(len(ranked) * DEV_SHARE))]
    return {*held_out, *(other for other in others if rank(other) <= rank(held_out[-1]))}


def _texts(example: Example) -> tuple[str, str | None]:
    return example.text, example.text_pair
