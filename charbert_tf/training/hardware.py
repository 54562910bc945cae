"""Finds the devices, and the precision and compiler that suit them."""

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import keras
import tensorflow as tf

from charbert_tf.errors import InputError
from charbert_tf.settings.training import TrainingSettings

_WORDS_A_MICRO_BATCH = 4096


@dataclass(frozen=True)
class Hardware:
    strategy: tf.distribute.Strategy
    device_type: str
    precision: str
    xla: bool
    fuses_updates: bool  # XLA for the optimizer alone, which cannot span devices

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    @contextmanager
    def building(self, seed: int) -> Iterator[None]:
        """Layers made inside compute in this precision, and have a copy on each device."""
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32" if self.precision == "float32" else f"mixed_{self.precision}")
        keras.utils.set_random_seed(seed)
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(before)

    def accumulation_steps(self, settings: TrainingSettings, max_seq_length: int) -> int:
        size = settings.train_batch_size
        most = settings.micro_batch_size or max(1, _WORDS_A_MICRO_BATCH // max_seq_length)
        steps = settings.num_accumulation_steps or math.ceil(size / (most * self.replicas))
        if steps * self.replicas > size:
            raise InputError(
                f"--train_batch_size={size} is too small to divide into {steps} micro-batches on each of "
                f"{self.replicas} devices; raise it, or lower --num_accumulation_steps or --num_devices"
            )
        return steps

    def __str__(self) -> str:
        return f"{self.replicas} x {self.device_type}, {self.precision}, XLA {'on' if self.xla else 'off'}"


def find_hardware(settings: TrainingSettings) -> Hardware:
    gpus = tf.config.get_visible_devices("GPU")
    device_type = "GPU" if gpus else "CPU"
    wanted = settings.num_devices or len(gpus) or 1
    if not gpus and wanted > 1:
        _split_cpu(wanted)
    devices = tf.config.list_logical_devices(device_type)[:wanted]
    if len(devices) < wanted:
        raise InputError(f"--num_devices={wanted}, but TensorFlow sees {len(devices)} {device_type} devices")
    strategy = _mirrored(tuple(devices)) if wanted > 1 else tf.distribute.get_strategy()

    precision = settings.precision
    if precision == "auto":
        details = (tf.config.experimental.get_device_details(gpu) for gpu in gpus[:wanted])
        precision = best_precision([gpu.get("compute_capability", (0, 0)) for gpu in details])
    xla = bool(gpus) if settings.enable_xla is None else settings.enable_xla
    return Hardware(strategy, device_type, precision, xla, wanted == 1 and settings.enable_xla is not False)


def best_precision(compute_capabilities: Sequence[tuple[int, int]]) -> str:
    oldest = min(compute_capabilities, default=(0, 0))
    return "bfloat16" if oldest >= (8, 0) else "float16" if oldest >= (7, 0) else "float32"


@functools.cache
def _mirrored(devices: tuple[tf.config.LogicalDevice, ...]) -> tf.distribute.Strategy:
    """One a process: two strategies would give their all-reduces the same keys."""
    return tf.distribute.MirroredStrategy(list(devices))


def _split_cpu(count: int) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    if tf.config.get_logical_device_configuration(cpu) is None:
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
