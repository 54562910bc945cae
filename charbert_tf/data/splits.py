"""The examples of each file -> checked splits. Every reader ends here."""

import hashlib
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from charbert_tf.data.examples import Example, Splits
from charbert_tf.errors import InputError

log = logging.getLogger(__name__)

_FEWEST_DOCUMENTS = 5  # with fewer, one document is more than a fifth

DEV_SHARE = 0.2


@dataclass(frozen=True)
class SourcedExample:
    example: Example
    place: str  # "FILE, line N"
    document: str | None = None  # what a hold-out must not part
    type_places: Mapping[str, str] | None = None  # in tagging, where each entity type first stands


@dataclass(frozen=True)
class RawSplit:
    """One split, as it was read."""

    name: str  # of the file or folder
    rows: list[SourcedExample]

    def __post_init__(self) -> None:
        if not self.rows:
            raise InputError(f"{self.name}: holds no examples; fill it or remove it")


def check_parts(parts: Mapping[str, RawSplit], needs_training: bool) -> None:
    first = next(iter(parts.values())).rows[0]
    if needs_training and "train" not in parts:
        raise InputError(
            f"found {' and '.join(part.name for part in parts.values())} but no training set; "
            "put `train` in its name, or pass --train_file"
        )
    for split, part in parts.items():
        bare = [row for row in part.rows if not row.example.is_labelled]
        if bare and split != "test":
            raise InputError(f"{bare[0].place}: no label; only the test set may do without labels")
        if 0 < len(bare) < len(part.rows):
            raise InputError(f"{bare[0].place}: no label; label all of the test set or none of it")
        for row in part.rows:
            if (row.example.text_pair is None) != (first.example.text_pair is None):
                one, two = (row, first) if row.example.text_pair is None else (first, row)
                raise InputError(f"{one.place}: one text, but {two.place} has two; make them agree")


def require_pairs(part: RawSplit) -> None:
    if part.rows[0].example.text_pair is None:
        raise InputError(
            f"{part.rows[0].place}: one text, but this task takes two; name the other with --text_pair_column"
        )


def to_splits(
    parts: Mapping[str, RawSplit],
    labels: Sequence[str],
    find_documents: Callable[[list[Example]], list[str]] | None = None,
) -> Splits:
    """Holds out a missing dev set."""
    for split, part in parts.items():
        kind = "examples" if part.rows[0].example.is_labelled else "unlabelled examples"
        log.info("The %s set: %d %s from %s.", split, len(part.rows), kind, part.name)
    train, dev, test = (
        [row.example for row in parts[split].rows] if split in parts else []
        for split in ("train", "dev", "test")
    )
    if train and not dev:
        documents = find_documents(train) if find_documents else _documents(parts["train"].rows)
        train, dev = hold_out(train, documents, parts["train"].name)
    return Splits(train, dev, test, tuple(labels))


def _documents(rows: Sequence[SourcedExample]) -> list[str]:
    texts = [f"{row.example.text}\t{row.example.text_pair}" for row in rows]
    count = len({row.document for row in rows if row.document})
    if count >= _FEWEST_DOCUMENTS:
        return [row.document or text for row, text in zip(rows, texts, strict=True)]
    if count:
        log.info("Too few documents (%d) to hold out whole ones: counting each text as one.", count)
    return texts


def hold_out(
    examples: Sequence[Example], documents: Sequence[str], name: str
) -> tuple[list[Example], list[Example]]:
    """Returns (train, dev) with no text in both. `documents` names each example's document.

    No document is in both either, but for the texts that it shares with a training document.
    """
    # Ranking by a hash gives one split for every seed, platform and order of rows, so scores can be compared.
    ranked = sorted(set(documents), key=lambda document: hashlib.sha256(document.encode()).digest())
    if len(ranked) < 2:
        raise InputError(
            f"{name}: no dev set, and none can be held out because all training examples come from one "
            "document; add a dev set or more documents"
        )
    held_out = set(ranked[: max(1, round(len(ranked) * DEV_SHARE))])
    # Joining documents that share a text would not do: headings and stock phrases would join them all.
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
        len(ranked),
        len(dev),
        len(examples),
    )
    if repeats := sum(document in held_out for document in documents) - len(dev):
        log.info("Examples of those documents that stay, as a training document has their text: %d.", repeats)
    return train, dev


def _texts(example: Example) -> tuple[str, str | None]:
    return example.text, example.text_pair
