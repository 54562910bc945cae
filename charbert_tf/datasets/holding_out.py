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
    """Returns (train, dev) with no document in both. `documents` names each example's document."""
    # Ranking by a hash gives one split for every seed, platform and order of rows, so scores can be compared.
    ranked = sorted(set(documents), key=lambda document: hashlib.sha256(document.encode()).digest())
    if len(ranked) < 2:
        raise InputError(
            f"{name}: no dev set, and none can be held out because all training examples come from one "
            "document; add a dev set or more documents"
        )
    held_out = set(ranked[: max(1, round(len(ranked) * DEV_SHARE))])
    train: list[Example] = []
    dev: list[Example] = []
    for example, document in zip(examples, documents, strict=True):
        (dev if document in held_out else train).append(example)
    logger.info(
        "No dev set: holding out %d of %d training documents (%d of %d examples).",
        len(held_out),
        len(ranked),
        len(dev),
        len(examples),
    )
    return train, dev
