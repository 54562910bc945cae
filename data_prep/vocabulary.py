"""Chooses the words that the masked-word objective predicts."""

import heapq
from collections import Counter
from collections.abc import Sequence

import numpy as np

from charbert_tf.text.characters import MAX_WORD_BYTES
from charbert_tf.text.special import CLS, MASK, SEP

_SPECIAL = {token.encode() for token in (CLS, SEP, MASK)}


def commonest(frequencies: Counter[bytes], size: int) -> tuple[str, ...]:
    """Ties go by spelling. A word too long to be stored whole cannot be a target."""
    words = (word for word in frequencies if len(word) <= MAX_WORD_BYTES and word not in _SPECIAL)
    return tuple(
        word.decode() for word in heapq.nsmallest(size, words, lambda word: (-frequencies[word], word))
    )


def entropy(frequencies: Sequence[int]) -> float:
    """In nats: the loss of a model that knows only how common each word is."""
    shares = np.array([count for count in frequencies if count]) / sum(frequencies)
    return float(-(shares * np.log(shares)).sum())
