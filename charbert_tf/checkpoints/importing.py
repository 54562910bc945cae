"""Takes our weights out of someone else's tensors, strictly, by a table that uses their names."""

import logging
import re
from collections.abc import Mapping, Sequence

import numpy as np

from charbert_tf.checkpoints.layout import Entry
from charbert_tf.errors import InputError
from charbert_tf.modeling.config import ModelConfig

log = logging.getLogger(__name__)

_INSIDE_BACKBONE = re.compile(r"((character_)?bert[./])?(embeddings|encoder|pooler)[./]")
_FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
_POOLER = "backbone/pooler/"


def import_weights(
    tensors: Mapping[str, np.ndarray], table: Sequence[Entry], config: ModelConfig, source: str
) -> dict[str, np.ndarray]:
    """The backbone must be whole, and so must each head that is there at all."""
    present = [entry for entry in table if entry.name in tensors]
    parts = {"backbone", *(entry.part for entry in present)}
    has_pooler = any(entry.paths[0].startswith(_POOLER) for entry in present)
    weights: dict[str, np.ndarray] = {}
    for entry in table:
        if entry.part in parts and (has_pooler or not entry.paths[0].startswith(_POOLER)):
            weights |= _convert(entry, tensors, source)

    unused = sorted(set(tensors) - {entry.name for entry in table})
    for name in filter(_INSIDE_BACKBONE.match, unused):
        raise InputError(f"{source}: the config has no place for the tensor {name}")
    if unused:
        more = f" and {len(unused) - 6} more" if len(unused) > 6 else ""
        log.warning("%s: tensors not used: %s%s", source, ", ".join(unused[:6]), more)
    if not has_pooler:
        log.warning("%s has no pooler, so it gets a new one: pooled vectors need fine-tuning", source)
        weights |= _new_pooler(config)
    return weights


def _convert(entry: Entry, tensors: Mapping[str, np.ndarray], source: str) -> dict[str, np.ndarray]:
    if entry.name not in tensors:
        raise InputError(f"{source}: the tensor {entry.name} is missing")
    tensor = tensors[entry.name]
    if tensor.shape != entry.shape:
        raise InputError(
            f"{source}: the tensor {entry.name} has shape {tensor.shape}, "
            f"but the config calls for {entry.shape}"
        )
    if tensor.dtype.name not in _FLOAT_TYPES:
        raise InputError(f"{source}: the tensor {entry.name} is {tensor.dtype}; use an unquantised model")
    return {
        path: np.array(piece.T if entry.transposed else piece, np.float32, order="C")
        for path, piece in zip(entry.paths, np.split(tensor, len(entry.paths)), strict=True)
    }


def _new_pooler(config: ModelConfig) -> dict[str, np.ndarray]:
    # Seeded, and by NumPy's frozen generator, so that a checkpoint always gives the same model.
    normal = np.random.RandomState(0).standard_normal((config.hidden_size, config.hidden_size))
    return {
        f"{_POOLER}kernel": (normal.clip(-2, 2) * config.initializer_range).astype(np.float32),
        f"{_POOLER}bias": np.zeros(config.hidden_size, np.float32),
    }
