"""One update: accumulate gradients, all-reduce, unscale, check for overflow, clip and apply.

Keras's own accumulation fails under a strategy, and its loss scaling tests for overflow on each replica
before the gradients are reduced.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from charbert_tf.batching.execution import HOST
from charbert_tf.modeling.distiller import TEACHER
from charbert_tf.training.devices import Hardware
from charbert_tf.training.objective import Batch, Metrics, Objective
from charbert_tf.training.optimizers import AdamW

_MAX_GRADIENT_NORM = 1.0
_FIRST_LOSS_SCALE = 2.0**15
_UPDATES_BEFORE_DOUBLING = 1000
_MIN_WEIGHTS_TO_FUSE = 500_000


class TrainStep:
    def __init__(
        self, objective: Objective, optimizer: AdamW, hardware: Hardware, accumulation_steps: int, seed: int
    ) -> None:
        self._objective, self._optimizer, self._strategy = objective, optimizer, hardware.strategy
        self._accumulation_steps, self._seed = accumulation_steps, seed
        self._weights = [w for w in objective.network.trainable_variables if optimizer.trains(w.path)]
        with self._strategy.scope():
            optimizer.build(self._weights)
        self._scales_loss = hardware.precision == "float16"
        self._loss_scale = tf.Variable(_FIRST_LOSS_SCALE)
        # Positive: the number of consecutive finite updates. Negative: of consecutive skipped ones.
        self._streak = tf.Variable(0, dtype=tf.int64)
        self._sums: list[tf.Variable] = []
        self._gradients = _compiled(self._compute_gradients, hardware.xla)
        # XLA fuses a dozen passes over the weights into one. Their shapes are fixed, so it pays on a CPU too.
        fuses = hardware.fuses_updates and objective.network.count_params() > _MIN_WEIGHTS_TO_FUSE
        self._change_weights = _compiled(self._apply_gradients, fuses)
        self._update = tf.function(
            lambda iterator, step, rate: self.apply(*self.accumulate(iterator, step), rate), autograph=False
        )

    def __call__(self, iterator: Any, step: int, learning_rate: float) -> Metrics:
        """The metrics stay on the device until they are read."""
        with tf.device(HOST):
            numbers = tf.constant(step, tf.int64), tf.constant(learning_rate)
        return dict(self._update(iterator, *numbers))

    def optimizer_variables(self) -> dict[str, Any]:
        state = {"optimizer/iterations": self._optimizer.iterations}
        for weight, momentum, velocity in zip(
            self._weights, self._optimizer.momentums, self._optimizer.velocities, strict=True
        ):
            state |= {f"momentum/{weight.path}": momentum, f"velocity/{weight.path}": velocity}
        return state

    def variables(self) -> dict[str, Any]:
        """Every variable that an update changes, by name."""
        weights = {w.path: w for w in self._objective.network.weights if not w.path.startswith(TEACHER)}
        return (
            weights
            | self.optimizer_variables()
            | {"loss_scale/scale": self._loss_scale, "loss_scale/streak": self._streak}
        )

    def _scale(self) -> tf.Tensor:
        return self._loss_scale.read_value() if self._scales_loss else tf.constant(1.0)

    def apply(self, gradients: list[Any], metrics: dict[str, Any], learning_rate: tf.Tensor) -> Metrics:
        """The second half of an update. Takes what `accumulate` returns."""
        scale = self._scale()
        variables = [weight.value for weight in self._weights]
        gradients = self._strategy.extended.batch_reduce_to(
            "SUM", list(zip(gradients, variables, strict=True))
        )
        metrics = {name: self._strategy.reduce("SUM", value, axis=None) for name, value in metrics.items()}

        # Every replica now holds the same sums, so an overflow on any one is seen on all.
        norm = (
            tf.linalg.global_norm([self._strategy.experimental_local_results(g)[0] for g in gradients])
            / scale
        )
        finite = tf.math.is_finite(norm)
        factor = tf.where(finite, tf.minimum(1.0, _MAX_GRADIENT_NORM / norm) / scale, 0.0)
        # No branch on `finite`: the host would have to wait for the device to learn which way to go.
        self._change_weights(gradients, factor, learning_rate, tf.cast(finite, tf.float32))
        streak = tf.where(finite, tf.maximum(self._streak, 0) + 1, tf.minimum(self._streak, 0) - 1)
        self._streak.assign(streak)
        if self._scales_loss:
            growth = tf.where(streak % _UPDATES_BEFORE_DOUBLING == 0, 2.0, 1.0)
            self._loss_scale.assign(tf.maximum(scale * tf.where(finite, growth, 0.5), 1.0))
        return metrics | {"gradient_norm": norm, "consecutive_skips": tf.maximum(-streak, 0)}

    def _apply_gradients(
        self, gradients: list[Any], factor: tf.Tensor, learning_rate: tf.Tensor, is_applied: tf.Tensor
    ) -> None:
        coefficients = self._optimizer.coefficients(learning_rate, is_applied)

        def update(variable: tf.Variable, gradient: tf.Tensor) -> None:
            self._optimizer.update_weight(tf.math.multiply_no_nan(gradient, factor), variable, coefficients)

        for weight, gradient in zip(self._weights, gradients, strict=True):
            self._strategy.extended.update(weight.value, update, args=(gradient,), group=False)
        self._optimizer.iterations.assign_add(tf.cast(is_applied, self._optimizer.iterations.dtype))

    def accumulate(self, iterator: Any, step: tf.Tensor) -> tuple[list[Any], dict[str, Any]]:
        """The gradients and metrics of one update, each summed over a replica's micro-batches."""
        count, scale = self._accumulation_steps, self._scale()

        def micro_step(index: tf.Tensor) -> Any:  # int32, which TensorFlow keeps on the host
            with tf.device(HOST):
                number = step * count + tf.cast(index, tf.int64)
            return self._strategy.run(self._on_replica, args=(next(iterator), number, scale))

        if count == 1:
            return micro_step(tf.constant(0))
        traced = []

        def add_one(index: tf.Tensor) -> tuple[tf.Tensor]:
            traced.append(results := micro_step(index))
            terms = tf.nest.flatten(results)
            self._create_sums(terms)
            self._strategy.run(self._add, args=(terms,))
            return (index + 1,)

        # One micro-batch at a time, or their activations would all be in memory at once.
        tf.while_loop(lambda index: index < count, add_one, (tf.constant(0),), parallel_iterations=1)
        return tf.nest.pack_sequence_as(traced[0], self._strategy.run(self._take_sums))

    def _create_sums(self, terms: list[Any]) -> None:
        """Each replica sums on its own device. Values that a loop carried would all pass through the first.

        The objective's metrics are known only once its loss has been traced.
        """
        firsts = [self._strategy.experimental_local_results(term)[0] for term in terms]
        with tf.init_scope(), self._strategy.scope():
            self._sums = self._sums or [
                tf.Variable(
                    tf.zeros(term.shape, term.dtype),
                    trainable=False,
                    synchronization=tf.VariableSynchronization.ON_READ,
                    aggregation=tf.VariableAggregation.SUM,
                )
                for term in firsts
            ]

    def _add(self, terms: list[tf.Tensor]) -> None:
        for total, term in zip(self._sums, terms, strict=True):
            total.assign_add(term, read_value=False)

    def _take_sums(self) -> list[tf.Tensor]:
        values = [total.read_value() for total in self._sums]
        for total, value in zip(self._sums, values, strict=True):
            total.assign(tf.zeros_like(value), read_value=False)
        return values

    def _on_replica(self, batch: Batch, micro_step: tf.Tensor, scale: tf.Tensor) -> Any:
        """Weights and seeds go in as tensors: XLA cannot read another logical device's variables, and
        Keras's own seeds would give every replica the same dropout."""
        replica = tf.distribute.get_replica_context().replica_id_in_sync_group
        states = self._objective.network.non_trainable_variables  # a seed for each dropout layer
        with tf.device(HOST):
            key = tf.stack([self._seed + (tf.cast(replica, tf.int64) + 1) * 2**31, micro_step])
            seeds = tf.random.stateless_uniform([len(states), 2], key, 0, 2**30, tf.int64)
        weights = {w.path: tf.convert_to_tensor(w.value) for w in self._objective.network.trainable_variables}
        return self._gradients(
            weights, [tf.cast(seeds[i], state.dtype) for i, state in enumerate(states)], batch, scale
        )

    def _compute_gradients(
        self, weights: dict[str, tf.Tensor], seeds: list[tf.Tensor], batch: Batch, scale: tf.Tensor
    ) -> tuple[list[tf.Tensor], Metrics]:
        network, trained = self._objective.network, [weights[weight.path] for weight in self._weights]
        in_order = [weights[weight.path] for weight in network.trainable_variables]
        with tf.GradientTape() as tape:
            tape.watch(trained)
            outputs, _ = network.stateless_call(in_order, seeds, batch["inputs"], training=True)
            metrics = self._objective.loss(batch, outputs)
            scaled = metrics["loss"] * scale
        gradients = tape.gradient(scaled, trained, unconnected_gradients="zero")
        dense = [
            tf.ensure_shape(tf.convert_to_tensor(g), w.shape) for g, w in zip(gradients, trained, strict=True)
        ]
        return dense, metrics | {"words": tf.cast(batch["words"], tf.float32)}


def _compiled(function: Callable[..., Any], with_xla: bool) -> Callable[..., Any]:
    return tf.function(function, jit_compile=True, autograph=False) if with_xla else function
