"""Tensors as the authors and transformers name them <-> our weights."""

import dataclasses
import logging
from collections.abc import Mapping

import numpy as np

from charbert_tf.checkpoints.importing import import_weights
from charbert_tf.checkpoints.layout import Entry, layout
from charbert_tf.errors import InputError
from charbert_tf.modeling.config import ModelConfig

log = logging.getLogger(__name__)

MLM_BIAS = "cls.predictions.bias"
DECODER_BIAS = "cls.predictions.decoder.bias"  # a second name for MLM_BIAS
_DECODER = "cls.predictions.decoder.weight"
_PREFIXES = ("character_bert.", "bert.")
_COUNTERS = ("embeddings.position_ids", "embeddings.token_type_ids")  # buffers, not weights


def has_character_cnn(tensors: Mapping[str, np.ndarray]) -> bool:
    return any("word_embeddings.char_conv_" in name for name in tensors)


def from_torch_layout(
    tensors: Mapping[str, np.ndarray], config: ModelConfig, source: str, num_labels: int | None = None
) -> dict[str, np.ndarray]:
    """Our float32 weights. `classifier.*` is taken only if `num_labels` is given."""
    prefix = next((p for p in _PREFIXES if any(name.startswith(p) for name in tensors)), "")
    tensors = {name: value for name, value in tensors.items() if not name.endswith(_COUNTERS)}
    if DECODER_BIAS in tensors:  # should the two differ, this is the one that PyTorch computes with
        tensors[MLM_BIAS] = tensors.pop(DECODER_BIAS)
    if not config.reads_characters and _DECODER in tensors:
        decoder = tensors.pop(_DECODER)
        if not np.array_equal(decoder, tensors.get(f"{prefix}embeddings.word_embeddings.weight", decoder)):
            log.warning("%s: the MLM head is left out, as %s is not tied to the embeddings", source, _DECODER)
            tensors = {name: value for name, value in tensors.items() if "cls.predictions." not in name}

    has_old_names = any(name.endswith("LayerNorm.gamma") for name in tensors)
    num_words = tensors[MLM_BIAS].size if MLM_BIAS in tensors else 0
    table = [
        dataclasses.replace(entry, name=_full_name(entry, prefix, has_old_names))
        for entry in layout(config, num_words, num_labels or 0)
        if num_labels or entry.part != "classifier_head"
    ]
    return import_weights(tensors, table, config, source)


def to_torch_layout(weights: Mapping[str, np.ndarray], config: ModelConfig) -> dict[str, np.ndarray]:
    """The inverse of `from_torch_layout`."""
    prefix = "character_bert." if config.reads_characters else "bert."
    parts = {path.split("/")[0] for path in weights}
    table = [entry for entry in layout(config) if entry.part in parts]
    paths = {path for entry in table for path in entry.paths}
    if missing := paths - set(weights):
        raise InputError(f"the model's tensor {min(missing)} is missing")
    if left_out := set(weights) - paths:
        log.warning("PyTorch's layout has no place for %s", ", ".join(sorted(left_out)))
    tensors = {}
    for entry in table:
        pieces = [weights[path].T if entry.transposed else weights[path] for path in entry.paths]
        tensors[_full_name(entry, prefix)] = np.ascontiguousarray(np.concatenate(pieces))
    return tensors


def _full_name(entry: Entry, prefix: str, has_old_names: bool = False) -> str:
    name = prefix + entry.name if entry.part == "backbone" else entry.name
    if has_old_names:
        return name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
    return name
