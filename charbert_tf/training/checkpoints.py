"""A run's checkpoints: one safetensors file each, with all that resuming needs."""

import dataclasses
import json
import logging
import os
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from charbert_tf.checkpoints.folder import read_tensors
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import check_version
from charbert_tf.io.writing import replacing

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


@dataclass
class TrainState:
    """The step determines the data order, the masks and the dropout, so no iterator is stored."""

    step: int = 0
    evaluations: list[dict[str, float]] = field(default_factory=list)  # each with its "step"


def save(folder: Path, state: TrainState, variables: dict[str, Any], keep: int) -> None:
    arrays = {name: np.array(variable.numpy(), order="C") for name, variable in variables.items()}
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "position": json.dumps(dataclasses.asdict(state)),
        "crc32": _checksum(arrays),
    }
    path = folder / f"step-{state.step:09d}.safetensors"
    for leftover in folder.glob(".tmp??????"):  # safetensors' own temporary file, from a save that was killed
        leftover.unlink()
    with replacing(path) as scratch:
        safetensors.numpy.save_file(arrays, scratch, metadata)
        with scratch.open("rb") as file:
            os.fsync(file.fileno())  # it must be on disk before an older one is deleted
    for old in [other for other in _newest_first(folder) if other <= path][keep:]:
        old.unlink()


def latest(folder: Path) -> tuple[TrainState, dict[str, np.ndarray]] | None:
    """The newest checkpoint that is not damaged."""
    paths = _newest_first(folder)
    for path in paths:
        try:
            arrays, metadata = read_tensors(path)
        except InputError:
            arrays, metadata = {}, {}
        if "format_version" in metadata:
            check_version(int(metadata["format_version"]), FORMAT_VERSION, path)
        if metadata.get("crc32") == _checksum(arrays):
            return TrainState(**json.loads(metadata["position"])), arrays
        log.warning("%s is damaged; trying the checkpoint before it", path)
    if paths:
        raise InputError(f"{folder}: every checkpoint is damaged; remove the folder to start again")
    return None


def restore(variables: dict[str, Any], arrays: dict[str, np.ndarray], source: Path) -> None:
    for name, variable in variables.items():
        if name not in arrays or arrays[name].shape != tuple(variable.shape):
            raise InputError(f"{source}: the checkpoint is of another model: it has no {name} of this shape")
        variable.assign(arrays[name])


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("step-*.safetensors"), reverse=True)


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).data, checksum)
    return str(checksum)
