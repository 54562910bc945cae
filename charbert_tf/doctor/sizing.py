"""Finds the largest micro-batch that fits, and from its speed the hours of the paper's schedule."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil
import tensorflow as tf

from charbert_tf.doctor.trial import Trial, made_up_records, with_papers_vocabulary
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.training.devices import Hardware

_ACCUMULATION_STEPS = {"GPU": 8, "CPU": 2}
_UPDATES = {"GPU": 4, "CPU": 2}  # the fastest counts, since the others may have compiled a new shape
_LONG_MICRO_BATCH = 2  # seconds


class Phase(NamedTuple):
    flagfile: str
    length: int
    batch_size: int
    steps: int


class Measured(NamedTuple):
    micro_batch_size: int
    words_per_second: float  # on all devices
    examples_per_second: float
    limit: str = ""  # why no larger one was measured

    def hours(self, phase: Phase) -> float:
        return phase.steps * phase.batch_size / self.examples_per_second / 3600


def largest_micro_batch(
    config: ModelConfig, phase: Phase, hardware: Hardware, recompute_activations: bool, scratch: Path
) -> Measured | None:
    """Doubles it until it is too large. None if one example does not fit."""
    largest = None
    try:
        data = with_papers_vocabulary(made_up_records(scratch, phase.length))
        trial = Trial(config, data, hardware, _ACCUMULATION_STEPS[hardware.device_type])
        trial.objective.network.backbone.recomputes_activations = recompute_activations
        for largest in _doubling(trial, phase):  # noqa: B007
            pass
    except (tf.errors.ResourceExhaustedError, MemoryError):
        return largest and largest._replace(limit="twice that runs out of memory")
    return largest


def _doubling(trial: Trial, phase: Phase) -> Iterator[Measured]:
    hardware, process = trial.hardware, psutil.Process()
    parts, used = trial.accumulation_steps * hardware.replicas, math.inf
    for size in (2**power for power in range(phase.batch_size.bit_length())):
        clock, timed = time.perf_counter(), []
        for metrics in trial.updates(size * parts, _UPDATES[hardware.device_type]):
            timed.append((time.perf_counter() - clock, metrics["words"]))
            clock = time.perf_counter()
        seconds, words = min(timed[1:])
        measured = Measured(size, words / seconds, size * parts / seconds)
        # Linux kills a process that takes too much, so on a CPU the next size is judged by this one's growth.
        # Our allocator keeps what it frees, so the resident size is the peak.
        growth, used = process.memory_info().rss - used, process.memory_info().rss
        limits = {
            "it holds the whole batch": 2 * size * hardware.replicas > phase.batch_size,
            "twice that would not fit in the free memory": 3 * growth > psutil.virtual_memory().available,
            "a larger one may fit, but a CPU gains little": hardware.device_type == "CPU"
            and seconds / trial.accumulation_steps > _LONG_MICRO_BATCH,
        }
        reached = [limit for limit, is_reached in limits.items() if hardware.any_worker(is_reached)]
        yield measured._replace(limit=reached[0] if reached else "")
        if reached:
            return
