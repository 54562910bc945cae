"""Variations on AdamW for fitting a character CNN, and for fine-tuning one that was fitted.

A CNN's features are all positive, so Adam spends its steps on their mean. In a fit that kills most highway
units. In fine-tuning it shifts all words alike, where a wordpiece table moves each word by itself. Muon
(Jordan et al. 2024) goes equally far in every direction of the momentum, of which the mean is only one.
"""

import math

from keras import ops

from charbert_tf.modeling.blocks import Tensor
from charbert_tf.training.optimizers import AdamW

_EMBEDDERS = ("backbone/character_cnn/", "backbone/wordpieces/")
_PROJECTION = "backbone/character_cnn/projection/kernel"
_UNITS_A_BLOCK = 256


class Muon(AdamW):
    def _direction(self, path: str, adam: Tensor, momentum: Tensor) -> Tensor:
        return _evened(momentum) / 2  # about as long as Adam's step


class FrozenEmbedder(AdamW):
    def trains(self, path: str) -> bool:
        return not path.startswith(_EMBEDDERS)


class ProjectionOnly(FrozenEmbedder):
    """Of the CNN, trains the last matrix alone, with Muon."""

    def trains(self, path: str) -> bool:
        return path == _PROJECTION or super().trains(path)

    def _direction(self, path: str, adam: Tensor, momentum: Tensor) -> Tensor:
        return _evened(momentum) * 2 if path == _PROJECTION else adam


def _evened(momentum: Tensor) -> Tensor:
    """Its singular vectors with about equal singular values, so that the entries are of size 1.

    A large matrix goes in blocks of output units: whole, it would take longer than its gradient did.
    """
    units = momentum.shape[-1]
    blocks = 1 if units % _UNITS_A_BLOCK else units // _UNITS_A_BLOCK
    by_unit = ops.transpose(ops.reshape(momentum, (-1, units)))
    matrices = ops.reshape(by_unit, (blocks, units // blocks, -1))  # [blocks, units, inputs]
    is_tall = matrices.shape[1] > matrices.shape[2]
    wide = ops.swapaxes(matrices, 1, 2) if is_tall else matrices
    wide /= ops.sqrt(ops.sum(ops.square(wide), axis=(1, 2), keepdims=True)) + 1e-9
    for _ in range(5):  # Newton-Schulz, with Muon's coefficients
        gram = wide @ ops.swapaxes(wide, 1, 2)
        wide = 3.4445 * wide + (2.0315 * (gram @ gram) - 4.775 * gram) @ wide
    by_unit = ops.reshape(ops.swapaxes(wide, 1, 2) if is_tall else wide, (units, -1))
    return ops.reshape(ops.transpose(by_unit), momentum.shape) * math.sqrt(wide.shape[2])
