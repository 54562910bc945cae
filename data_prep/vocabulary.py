"""Chooses the words that the masked-word objective predicts."""

import itertools
from collections.abc import Sequence

import numpy as np

from charbert_tf.text.characters import MAX_WORD_BYTES
from charbert_tf.text.tokenizer import WordTokenizer
from data_prep.word_counts import WordCounts


def commonest(counts: WordCounts, size: int) -> tuple[str, ...]:
    """A word too long to be stored whole cannot be a target."""
    words = (word for word, _ in counts.commonest_first() if len(word.encode()) <= MAX_WORD_BYTES)
    return tuple(
        itertools.islice((word for word in words if word not in WordTokenizer.special.never_split), size)
    )


def entropy(frequencies: Sequence[int]) -> float:
    """In nats: the loss of a model that knows only how common each word is."""
    shares = np.array([count for count in frequencies if count]) / sum(frequencies)
    return float(-(shares * np.log(shares)).sum())
