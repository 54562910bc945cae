"""Makes a dev set from part of the training set."""

import hashlib
import logging
from collections.abc import Sequence

from charbert_tf.datasets.examples import Example
from charbert_tf.errors import InputError

logger = logging.getLogger(__name__)

DEV_SHARE = 0.2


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
    logger.info(
        "No dev set: holding out %d of %d training documents (%d of %d examples).",
        len(held_out),
        len(ranked),
        len(dev),
        len(examples),
    )
    if repeats := sum(document in held_out for document in documents) - len(dev):
        logger.info(
            "Examples of those documents that stay, as a training document has their text: %d.", repeats
        )
    return train, dev


def _texts(example: Example) -> tuple[str, str | None]:
    return example.text, example.text_pair
