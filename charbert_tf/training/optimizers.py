"""BERT's AdamW, and two variations on its update: LAMB as the authors ran it, and Muon for grafting.

`keras.optimizers.Lamb` decays outside the trust ratio and cannot exempt a variable from that ratio.
"""

import math
from typing import Any

import keras
from keras import ops

from charbert_tf.modeling.blocks import Tensor


class AdamW(keras.optimizers.Optimizer):
    """Vectors (biases and layer norms) are not decayed.

    All of an update is in `update_step`, so our loop can run it on gradients that it has reduced already.
    """

    def __init__(
        self,
        learning_rate: float = 1e-3,
        decay_rate: float = 0.01,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-6,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.decay_rate, self.beta_1, self.beta_2, self.epsilon = decay_rate, beta_1, beta_2, epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self.momentums, self.velocities = self.add_optimizer_variables(variables, ["momentum", "velocity"])

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        gradient = ops.convert_to_tensor(gradient, sparse=False)
        momentum = self.beta_1 * self.momentums[index] + (1 - self.beta_1) * gradient
        velocity = self.beta_2 * self.velocities[index] + (1 - self.beta_2) * ops.square(gradient)
        self.assign(self.momentums[index], momentum)
        self.assign(self.velocities[index], velocity)

        step = ops.cast(self.iterations + 1, gradient.dtype)
        # 1 - beta ** step, in the form that keeps its digits in float32
        correction_1, correction_2 = (
            -ops.expm1(step * math.log(beta)) for beta in (self.beta_1, self.beta_2)
        )
        update = momentum / (correction_1 * (ops.sqrt(velocity / correction_2) + self.epsilon))
        rate = ops.cast(learning_rate, gradient.dtype)
        if len(variable.shape) > 1:
            update = self._direction(update, gradient, momentum) + self.decay_rate * variable
            rate *= self._trust(variable, update)
        self.assign_sub(variable, rate * update)

    def _direction(self, adam: Tensor, gradient: Tensor, momentum: Tensor) -> Tensor:
        return adam

    def _trust(self, variable: keras.Variable, update: Tensor) -> Tensor:
        return 1.0

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("decay_rate", "beta_1", "beta_2", "epsilon")}
        return super().get_config() | own


class Lamb(AdamW):
    """Scales each matrix's update to the matrix's own size (You et al. 2019). Vectors are exempt."""

    def _trust(self, variable: keras.Variable, update: Tensor) -> Tensor:
        weight_norm, update_norm = (ops.sqrt(ops.sum(ops.square(values))) for values in (variable, update))
        return ops.where(ops.minimum(weight_norm, update_norm) > 0, weight_norm / update_norm, 1.0)


class Muon(AdamW):
    """Moves each matrix equally far in all the directions of its momentum (Jordan et al. 2024).

    A CNN's features are all positive, so Adam spends its steps on their mean, and kills most highway units.
    """

    def _direction(self, adam: Tensor, gradient: Tensor, momentum: Tensor) -> Tensor:
        ahead = self.beta_1 * momentum + (1 - self.beta_1) * gradient
        matrix = ops.reshape(ahead, (-1, ahead.shape[-1]))
        # With entries of about 0.5, the step is as long as Adam's.
        return ops.reshape(_orthogonalized(matrix), ahead.shape) * 0.5 * math.sqrt(max(matrix.shape))


def _orthogonalized(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1, by Muon's Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return ops.transpose(_orthogonalized(ops.transpose(matrix)))
    matrix /= ops.sqrt(ops.sum(ops.square(matrix))) + 1e-9
    for _ in range(5):
        gram = matrix @ ops.transpose(matrix)
        matrix = 3.4445 * matrix + (2.0315 * (gram @ gram) - 4.775 * gram) @ matrix
    return matrix
