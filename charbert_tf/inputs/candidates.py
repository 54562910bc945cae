"""Draws the words that a sampled softmax scores in place of the whole vocabulary."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

_FREQUENCY_POWER = 0.75  # a rare word is improbable on average, but now and then very probable


class CandidateSampler:
    """Systematic sampling: always `count` words, none twice, and each with a chance that is known exactly.

    The commonest words are in every draw. A word's score, less the log of its chance, stands for the words
    that were not drawn, so the softmax's denominator is estimated without bias.
    """

    def __init__(self, frequencies: Sequence[int], count: int) -> None:
        self._count = count
        self._chances = _chances((np.array(frequencies) + 1.0) ** _FREQUENCY_POWER, count)

    def __call__(self, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids [count] of the words, and the log of each one's chance."""
        points = tf.range(self._count, dtype=tf.float64) + tf.random.stateless_uniform(
            [], seed, dtype=tf.float64
        )
        ids = tf.searchsorted(np.cumsum(self._chances)[:-1], points, side="right")
        return ids, tf.gather(np.log(self._chances).astype(np.float32), ids)


def _chances(weights: np.ndarray, count: int) -> np.ndarray:
    """In proportion to `weights` but at most 1, and `count` in all."""
    descending = np.sort(weights)[::-1]
    # With the n heaviest certain, this scale shares what is left of `count` among the others.
    scales = (count - np.arange(count)) / np.cumsum(descending[::-1])[::-1][:count]
    return np.minimum(1.0, weights * scales.max())
