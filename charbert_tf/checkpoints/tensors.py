"""Reads safetensors files."""

from pathlib import Path

import ml_dtypes  # noqa: F401  (importing it teaches NumPy bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from charbert_tf.errors import InputError


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The tensors by name, and the file's metadata."""
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except SafetensorError as error:
        raise InputError(f"{path}: cut off, or not a safetensors file ({error})") from None
    except (TypeError, AttributeError) as error:
        raise InputError(f"{path}: it holds a type of number that NumPy lacks ({error})") from None
