"""The tf.data pipeline that turns an objective's draws into micro-batches on the devices."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from charbert_tf.batching.batches import Examples, Layout
from charbert_tf.batching.execution import disable_autotune
from charbert_tf.errors import InputError
from charbert_tf.training.objective import Batch, Objective


class InputPipeline:
    """`iterator` gives each replica `accumulation_steps` micro-batches per update, from `steps.start` on."""

    def __init__(
        self,
        objective: Objective,
        strategy: tf.distribute.Strategy,
        accumulation_steps: int,
        layout: Layout,
        steps: range,
    ) -> None:
        self._objective, self._layout, self._steps = objective, layout, steps
        self._parts = accumulation_steps * strategy.num_replicas_in_sync
        self._error: InputError | None = None
        self.iterator = iter(strategy.distribute_datasets_from_function(self._dataset))

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """tf.data wraps what a generator raises in an error of its own. This raises the original."""
        try:
            yield
        except tf.errors.OpError:
            if self._error:
                raise self._error from None
            raise

    @tf.autograph.experimental.do_not_convert  # also for the functions that it maps
    def _dataset(self, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """Every worker draws and masks the whole update, as one machine would, and keeps its own parts."""
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        own = [part for part in range(self._parts) if part % replicas // local == context.input_pipeline_id]
        signature = (self._objective.drawn_spec, tf.TensorSpec([], tf.int64))
        drawn = tf.data.Dataset.from_generator(self._draws, output_signature=signature)
        updates = drawn.map(
            self._objective.examples, num_parallel_calls=context.num_input_pipelines
        ).prefetch(1)
        parts = updates.flat_map(lambda examples: self._split(examples, own)) if self._parts > 1 else updates
        return disable_autotune(parts.map(self._batch, num_parallel_calls=2 * local).prefetch(2 * local))

    def _draws(self) -> Iterator[tuple[Any, int]]:
        try:
            for step, drawn in zip(self._steps, self._objective.draw(self._steps.start), strict=False):
                yield drawn, step
        except InputError as error:
            self._error = error
            raise

    def _split(self, examples: Examples, parts: list[int]) -> tf.data.Dataset:
        first = next(iter(examples.values()))
        size = first.nrows() if isinstance(first, tf.RaggedTensor) else tf.shape(first, tf.int64)[0]

        def part(index: tf.Tensor) -> Examples:
            start, end = index * size // self._parts, (index + 1) * size // self._parts
            return {name: rows[start:end] for name, rows in examples.items()}

        return tf.data.Dataset.from_tensor_slices(tf.constant(parts, tf.int64)).map(part)

    def _batch(self, examples: Examples) -> Batch:
        return self._objective.batch(examples, self._layout)
