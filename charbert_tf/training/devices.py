"""Finds the devices, and the precision and compiler that suit them."""

import functools
import logging
import math
import os
import random
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import keras
import tensorflow as tf

from charbert_tf.batching.batches import Layout
from charbert_tf.batching.execution import HOST
from charbert_tf.errors import InputError
from charbert_tf.settings.training import JOIN_SECONDS
from charbert_tf.training.cluster import Cluster, find_cluster

log = logging.getLogger(__name__)

_TOKENS_PER_MICRO_BATCH = 4096
_NVIDIA_DRIVER = Path("/dev/nvidiactl")


@dataclass(frozen=True)
class Hardware:
    strategy: tf.distribute.Strategy
    device_type: str
    precision: str
    xla: bool
    fuses_updates: bool  # XLA for the optimizer alone, which cannot span devices
    cluster: Cluster | None

    @property
    def is_chief(self) -> bool:
        """Only the chief evaluates, and only the chief writes."""
        return self.cluster is None or self.cluster.is_chief

    def any_worker(self, flag: bool) -> bool:
        """Whether `flag` is true on any worker. It is also a barrier."""
        return any(self._all_gather(flag))

    def all_workers_have(self, value: object) -> bool:
        return len(set(self._all_gather(zlib.crc32(repr(value).encode())))) == 1

    def _all_gather(self, number: int) -> list[int]:
        if not self.cluster:
            return [number]
        with tf.device(HOST):
            own = tf.constant([number], tf.float64)
        return [int(value) for value in self._gather(own).numpy()]

    @functools.cached_property
    def _gather(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """Outside a tf.function, `strategy.gather` would trace a new one at each call."""
        return tf.function(
            lambda own: self.strategy.gather(self.strategy.run(tf.identity, (own,)), axis=0), autograph=False
        )

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    @contextmanager
    def building(self, seed: int) -> Iterator[None]:
        """Layers created in this context compute in this precision, and have a copy on each device."""
        before = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32" if self.precision == "float32" else f"mixed_{self.precision}")
        # Keras's initializers draw their seeds from `random`. Its own function would also reseed NumPy and
        # TensorFlow for the program that called us.
        users_state = random.getstate()
        random.seed(seed)
        try:
            with self.strategy.scope():
                yield
        finally:
            keras.config.set_dtype_policy(before)
            random.setstate(users_state)

    def layout(self, fast_path: bool, max_seq_length: int) -> Layout:
        """The layout of training batches."""
        if self.xla:
            return Layout(fast_path, fixed_width=max_seq_length)
        return Layout(fast_path, rounded=fast_path and self.device_type == "CPU")

    def accumulation_steps(
        self, size: int, max_seq_length: int, micro_batch_size: int | None = None, steps: int | None = None
    ) -> int:
        """The micro-batches per replica in an update of `size` examples. `steps` is the user's choice."""
        most = micro_batch_size or max(1, _TOKENS_PER_MICRO_BATCH // max_seq_length)
        steps = steps or math.ceil(size / (most * self.replicas))
        if steps * self.replicas > size:
            raise InputError(
                f"--train_batch_size={size} is too small to divide into {steps} micro-batches on each of "
                f"{self.replicas} devices; raise it, or lower --num_accumulation_steps or --num_devices"
            )
        return steps

    def __str__(self) -> str:
        where = f" on {len(self.cluster.addresses)} workers" if self.cluster else ""
        xla = "on" if self.xla else "off"
        return f"{self.replicas} x {self.device_type}{where}, {self.precision}, XLA {xla}"


def find_hardware(
    num_devices: int | None = None,
    precision: str = "auto",
    enable_xla: bool | None = None,
    join_timeout: float = JOIN_SECONDS,
) -> Hardware:
    """Call it before any op has run: after that, a CPU cannot be split nor a cluster joined."""
    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        _explain_idle_gpu()
    device_type = "GPU" if gpus else "CPU"
    wanted = num_devices or len(gpus) or 1
    if cluster := find_cluster():
        if num_devices:
            raise InputError("--num_devices: a worker uses every GPU that CUDA_VISIBLE_DEVICES leaves it")
        strategy = _joined(cluster, join_timeout)
    else:
        strategy = _on_this_machine(device_type, wanted)
    # Our input never runs out, and checking whether it has would make each step wait for the host.
    strategy.extended.experimental_enable_get_next_as_optional = False

    if precision == "auto":
        details = (tf.config.experimental.get_device_details(gpu) for gpu in gpus[:wanted])
        precision = best_precision([gpu.get("compute_capability", (0, 0)) for gpu in details])
    xla = bool(gpus) if enable_xla is None else enable_xla
    fuses = strategy.num_replicas_in_sync == 1 and enable_xla is not False
    return Hardware(strategy, device_type, precision, xla, fuses, cluster)


def best_precision(compute_capabilities: Sequence[tuple[int, int]]) -> str:
    oldest = min(compute_capabilities, default=(0, 0))
    return "bfloat16" if oldest >= (8, 0) else "float16" if oldest >= (7, 0) else "float32"


@functools.cache
def _explain_idle_gpu() -> None:
    """TensorFlow's own message about missing CUDA libraries is hidden with the rest of its log."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if _NVIDIA_DRIVER.exists() and not is_hidden and not tf.config.list_physical_devices("GPU"):
        log.warning(
            "this machine has an NVIDIA driver, but TensorFlow finds no GPU and will use the CPU: "
            "pip install 'charbert-tf[cuda]'. TF_CPP_MIN_LOG_LEVEL=0 shows its reason"
        )


def _joined(cluster: Cluster, timeout: float) -> tf.distribute.Strategy:
    log.info("Worker %d of %d, waiting for the others.", cluster.index + 1, len(cluster.addresses))
    try:
        strategy = cluster.join(timeout)
    except tf.errors.OpError as error:
        cause = error.message.partition("\n")[0]
        raise InputError(f"cannot join the workers at {', '.join(cluster.addresses)}: {cause}") from None
    if not cluster.is_chief:  # the chief logs for all workers
        logging.getLogger("charbert_tf").setLevel(logging.WARNING)
    return strategy


def _on_this_machine(device_type: str, wanted: int) -> tf.distribute.Strategy:
    if device_type == "CPU" and wanted > 1:
        _split_cpu(wanted)
    devices = tf.config.list_logical_devices(device_type)[:wanted]
    if len(devices) < wanted:
        raise InputError(f"--num_devices={wanted}, but TensorFlow sees {len(devices)} {device_type} devices")
    return _mirrored(tuple(devices)) if wanted > 1 else tf.distribute.get_strategy()


@functools.cache
def _mirrored(devices: tuple[tf.config.LogicalDevice, ...]) -> tf.distribute.Strategy:
    """One per process: two strategies would give their all-reduces the same keys."""
    return tf.distribute.MirroredStrategy(list(devices))


def _split_cpu(count: int) -> None:
    cpu = tf.config.list_physical_devices("CPU")[0]
    if tf.config.get_logical_device_configuration(cpu) is None:
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * count)
