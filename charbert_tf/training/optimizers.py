"""The optimizers and the learning-rate schedule. LAMB is as the authors ran it; AdamW is BERT's.

`keras.optimizers.Lamb` decays outside the trust ratio and cannot exempt a variable from that ratio.

The character CNN is also trained with Muon (Jordan et al. 2024). Its features are all positive, so Adam
spends its steps on their mean: in grafting that kills highway units, and in fine-tuning it shifts all words
alike. Muon's update is equally large in every direction.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
from keras import ops

from charbert_tf.modeling.distiller import TEACHER
from charbert_tf.modeling.heads import HEAD
from charbert_tf.modeling.layers import Tensor

_EMBEDDERS = ("backbone/character_cnn/", "backbone/wordpieces/")
_PROJECTION = "backbone/character_cnn/projection/kernel"
_UNITS_PER_BLOCK = 256


class Coefficients(NamedTuple):
    """The scalars of one update, which are the same for every weight."""

    rate: Tensor
    decays: tuple[Tensor, Tensor]  # of the momentum and the velocity
    shares: tuple[Tensor, Tensor]  # of the new gradient in each
    corrections: tuple[Tensor, Tensor]  # of their bias


class AdamW(keras.optimizers.Optimizer):
    """Vectors (biases and layer norms) are not decayed.

    All of an update is in `update_weight`, so our loop can run it on gradients that it has reduced already.
    """

    def __init__(
        self,
        learning_rate: float = 1e-3,
        decay_rate: float = 0.01,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-6,
        head_rate_factor: float = 1.0,
        embedder_rate_factor: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.decay_rate, self.beta_1, self.beta_2, self.epsilon = decay_rate, beta_1, beta_2, epsilon
        self.head_rate_factor = head_rate_factor  # the fine-tuning head's learning rate, over the encoder's
        self.embedder_rate_factor = embedder_rate_factor  # likewise, the CNN's or the wordpiece table's

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.momentums, self.velocities = self.add_optimizer_variables(variables, ["momentum", "velocity"])

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        self.update_weight(gradient, variable, self.coefficients(learning_rate, dtype=variable.dtype))

    def coefficients(
        self, learning_rate: Tensor, is_applied: Tensor = 1.0, dtype: str = "float32"
    ) -> Coefficients:
        """With `is_applied` 0 and a finite gradient, nothing changes. This skips an update with no branch."""
        share_1, share_2 = is_applied * (1 - self.beta_1), is_applied * (1 - self.beta_2)
        step = ops.cast(self.iterations + 1, dtype)
        # 1 - beta ** step, in the form that keeps its precision in float32
        first, second = (-ops.expm1(step * math.log(beta)) for beta in (self.beta_1, self.beta_2))
        rate = ops.cast(learning_rate, dtype) * is_applied
        return Coefficients(rate, (1 - share_1, 1 - share_2), (share_1, share_2), (first, second))

    def update_weight(self, gradient: Tensor, variable: keras.Variable, coefficients: Coefficients) -> None:
        index, (rate, decays, shares, corrections) = self._get_variable_index(variable), coefficients
        gradient = ops.convert_to_tensor(gradient, sparse=False)
        momentum = decays[0] * self.momentums[index] + shares[0] * gradient
        velocity = decays[1] * self.velocities[index] + shares[1] * ops.square(gradient)
        self.assign(self.momentums[index], momentum)
        self.assign(self.velocities[index], velocity)

        update = momentum / (corrections[0] * (ops.sqrt(velocity / corrections[1]) + self.epsilon))
        path = self._trainable_variables[index].path
        if self.head_rate_factor != 1 and path.startswith(HEAD):
            rate *= self.head_rate_factor
        if self.embedder_rate_factor != 1 and path.startswith(_EMBEDDERS):
            rate *= self.embedder_rate_factor
        if len(variable.shape) > 1:
            update = self._direction(path, update, momentum, gradient) + self.decay_rate * variable
            rate *= self._trust_ratio(variable, update)
        self.assign_sub(variable, rate * update)

    def trains(self, path: str) -> bool:
        """Our loop computes no gradient for a weight that is not trained."""
        return not path.startswith(TEACHER)

    def _direction(self, path: str, adam: Tensor, momentum: Tensor, gradient: Tensor) -> Tensor:
        """A matrix's update direction, given Adam's."""
        return adam

    def _muon_direction(self, momentum: Tensor, gradient: Tensor) -> Tensor:
        return _orthogonalize(self.beta_1 * momentum + (1 - self.beta_1) * gradient)  # Nesterov's momentum

    def _trust_ratio(self, variable: keras.Variable, update: Tensor) -> Tensor:
        return 1.0

    def get_config(self) -> dict[str, Any]:
        own = ("decay_rate", "beta_1", "beta_2", "epsilon", "head_rate_factor", "embedder_rate_factor")
        return super().get_config() | {name: getattr(self, name) for name in own}


class Lamb(AdamW):
    """Scales each matrix's update to the matrix's own size (You et al. 2019). Vectors are exempt."""

    def _trust_ratio(self, variable: keras.Variable, update: Tensor) -> Tensor:
        weight_norm, update_norm = (ops.sqrt(ops.sum(ops.square(values))) for values in (variable, update))
        return ops.where(ops.minimum(weight_norm, update_norm) > 0, weight_norm / update_norm, 1.0)


class Muon(AdamW):
    def _direction(self, path: str, adam: Tensor, momentum: Tensor, gradient: Tensor) -> Tensor:
        return self._muon_direction(momentum, gradient) / 2  # about the size of Adam's step


class FrozenEmbedder(AdamW):
    def trains(self, path: str) -> bool:
        return not path.startswith(_EMBEDDERS)


class ProjectionOnly(FrozenEmbedder):
    """Freezes the CNN except for its projection matrix, which is trained with Muon."""

    def trains(self, path: str) -> bool:
        return path == _PROJECTION or super().trains(path)

    def _direction(self, path: str, adam: Tensor, momentum: Tensor, gradient: Tensor) -> Tensor:
        return self._muon_direction(momentum, gradient) * 2 if path == _PROJECTION else adam


def _orthogonalize(momentum: Tensor) -> Tensor:
    """Keeps the singular vectors and evens out the singular values, so that entries have an RMS near 1.

    A large matrix is split into blocks of output units. Whole, it would take longer than its gradient.
    """
    units = momentum.shape[-1]
    blocks = 1 if units % _UNITS_PER_BLOCK else units // _UNITS_PER_BLOCK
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


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, then `peak * (1 - step / num_steps) ** power`."""

    peak: float
    num_steps: int
    warmup_proportion: float
    power: float = 1.0

    def __call__(self, step: int) -> float:
        warmup_steps = round(self.warmup_proportion * self.num_steps)
        if step < warmup_steps:
            return self.peak * (step + 1) / warmup_steps
        return float(self.peak * (1 - step / self.num_steps) ** self.power)
