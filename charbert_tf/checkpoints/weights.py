"""Copies weights between a Keras network and NumPy arrays, by their Keras paths."""

import logging

import keras
import numpy as np

from charbert_tf.errors import InputError

log = logging.getLogger(__name__)


def weights_of(network: keras.Layer) -> dict[str, np.ndarray]:
    return {variable.path: np.array(variable) for variable in network.weights}


def load_weights(network: keras.Layer, weights: dict[str, np.ndarray], source: str) -> None:
    """Loads each part (the backbone, a head) that is in `weights`. Such a part must be complete."""
    stored_parts = {_part(name) for name in weights}
    for variable in network.weights:
        if _part(variable.path) not in stored_parts:
            continue
        if variable.path not in weights:
            raise InputError(f"{source}: the tensor {variable.path} is missing")
        value = weights[variable.path]
        if value.shape != tuple(variable.shape):
            raise InputError(
                f"{source}: the tensor {variable.path} has shape {value.shape}, "
                f"but the config calls for {tuple(variable.shape)}"
            )
        variable.assign(value)
    paths = {variable.path for variable in network.weights}
    parts = {_part(path) for path in paths}
    for name in weights:
        if _part(name) in parts and name not in paths:
            raise InputError(f"{source}: the config has no place for the tensor {name}")


def report_loading(network: keras.Layer, weights: dict[str, np.ndarray], source: str) -> None:
    stored_parts = {_part(name) for name in weights}
    parts = {_part(variable.path) for variable in network.weights}
    groups = {"loaded": parts & stored_parts, "new": parts - stored_parts, "not used": stored_parts - parts}
    summary = "; ".join(f"{status}: {', '.join(sorted(names))}" for status, names in groups.items() if names)
    log.info("Model %s, %s parameters (%s)", source, f"{network.count_params():,}", summary)


def _part(path: str) -> str:
    return path.split("/")[0]
