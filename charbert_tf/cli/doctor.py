"""`charbert doctor`. Its report goes to standard output, to be pasted whole."""

import logging
import shlex
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from charbert_tf.batching.execution import has_gpu
from charbert_tf.checkpoints.configs import read_size
from charbert_tf.cli import flags
from charbert_tf.doctor import machine
from charbert_tf.doctor.checks import Check, Checks
from charbert_tf.doctor.sizing import Phase, largest_micro_batch
from charbert_tf.errors import InputError
from charbert_tf.io import CONFIGS_DIR
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.settings.training import DoctorSettings, PretrainSettings
from charbert_tf.training.cluster import find_cluster
from charbert_tf.training.devices import Hardware, find_hardware

_FLAGFILES = ("phase1.flags", "phase2.flags")


def run_doctor(settings: DoctorSettings) -> None:
    config = read_size(settings.model) if settings.model else None
    _print_rows(machine.software())
    # A CPU is split in two for the checks, which must happen before any op has run.
    splits = not (has_gpu() or find_cluster() or settings.num_devices)
    options = (settings.precision, settings.enable_xla, settings.join_timeout)
    checked = find_hardware(2 if splits else settings.num_devices, *options)
    hardware = find_hardware(1, *options) if splits else checked
    _print_rows(machine.devices(hardware))
    logging.getLogger("data_prep").setLevel(logging.ERROR)  # it prepares made-up text
    print()
    with tempfile.TemporaryDirectory(prefix="charbert-") as scratch:
        checks = Checks(checked, Path(scratch))
        passed = [_passes(check) for check in checks]
        if config:
            passed.append(_print_sizes(config, settings, hardware, Path(scratch)))
    if not all(passed):
        raise InputError(f"{passed.count(False)} of {len(passed)} checks failed")


def _print_rows(rows: Iterable[tuple[str, str]]) -> None:
    for name, value in rows:
        print(f"{name:<11}{value}", flush=True)


def _passes(check: Check) -> bool:
    start = time.monotonic()
    try:
        found = check.run()
    except Exception as error:  # a broken installation can raise anything, and the other checks must run
        cause = getattr(error, "message", str(error)).strip().rpartition("Node: ")[2].splitlines()[:2]
        _print_failure(f"{check.name}: {' '.join(cause) or type(error).__name__}", check.advice)
        return False
    print(f"ok      {check.name}: {found} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def _print_failure(what: str, advice: str) -> None:
    print(f"FAILED  {what}\n        To try: {advice}.", flush=True)


def _phase(flagfile: str) -> Phase:
    required = (f"--{name}=." for name in ("input_file", "output_dir", "init_checkpoint"))
    paper = flags.parse(PretrainSettings, [f"--flagfile={CONFIGS_DIR / flagfile}", *required])
    return Phase(
        f"configs/{flagfile}", paper.max_seq_length or 0, paper.train_batch_size, paper.num_train_steps
    )


def _print_sizes(config: ModelConfig, settings: DoctorSettings, hardware: Hardware, scratch: Path) -> bool:
    hours = 0.0
    for number, phase in enumerate(map(_phase, _FLAGFILES), 1):
        length = min(phase.length, config.max_position_embeddings)
        print(
            f"\nPhase {number}: {phase.steps:,} updates of {phase.batch_size:,} x {length} words", flush=True
        )
        found = largest_micro_batch(
            config, phase._replace(length=length), hardware, settings.recompute_activations, scratch
        )
        if not found:
            _print_failure("not one example fits in memory", "--recompute_activations, or a smaller --model")
            return False
        hours += found.hours(phase)
        print(f"  micro-batches of {found.micro_batch_size} ({found.limit})")
        print(f"  {found.words_per_second:,.0f} words a second, {found.hours(phase):,.1f} hours")
        chosen = [
            f"--flagfile={phase.flagfile}",
            f"--model={settings.model}" if number == 1 else "--init_checkpoint=phase1",
            f"--micro_batch_size={found.micro_batch_size}",
            f"--precision={hardware.precision}",
            *[f"--num_devices={settings.num_devices}"] * bool(settings.num_devices),
            *[f"--enable_xla={hardware.xla}".lower()] * (settings.enable_xla is not None),
            *["--recompute_activations"] * settings.recompute_activations,
            f"--input_file=records/{length}",
            f"--output_dir=phase{number}",
        ]
        print(f"  charbert pretrain {shlex.join(chosen)}")
    print(f"\nThe paper's schedule takes about {hours:,.1f} hours on {hardware}.")
    return True
