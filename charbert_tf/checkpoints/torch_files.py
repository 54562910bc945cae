"""Reads both of torch.save's file formats without PyTorch."""

import os
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from charbert_tf.checkpoints.torch_pickle import ForbiddenNameError, TensorUnpickler, View
from charbert_tf.errors import InputError

_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_WRAPPERS = ("state_dict", "model")  # where training scripts put the weights, beside the optimizer's state


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    """The tensors by name, as read-only arrays."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        try:
            saved, data = _read_zip(file) if is_zip else _read_legacy(file)
            views = _state_dict(saved)
            return {name: view.of(data[view.storage.key]) for name, view in views.items()}
        except ForbiddenNameError as error:
            raise InputError(
                f"{path}: its pickle names {error}, which is not on the allow-list; "
                "save the state_dict alone, or use safetensors"
            ) from None
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(f"{path}: cut off, or not a PyTorch file of weights ({error})") from None


def _read_zip(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """PyTorch 1.6 and later: NAME/data.pkl, and NAME/data/KEY for each storage."""
    with zipfile.ZipFile(file) as archive:
        # PyTorch does not compress, so this bounds the memory that a file can claim.
        if sum(member.file_size for member in archive.infolist()) > os.fstat(file.fileno()).st_size:
            raise ValueError("its members are compressed")
        root = archive.namelist()[0].partition("/")[0]
        if f"{root}/byteorder" in archive.namelist() and archive.read(f"{root}/byteorder") != b"little":
            raise ValueError("it is big-endian")
        with archive.open(f"{root}/data.pkl") as pickled:
            unpickler = TensorUnpickler(pickled)
            saved = unpickler.load()
        return saved, {key: archive.read(f"{root}/data/{key}") for key in unpickler.storages}


def _read_legacy(file: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """Five pickles (magic number, version, machine, object, storage keys), then each storage."""
    if TensorUnpickler(file).load() != _LEGACY_MAGIC_NUMBER:
        raise pickle.UnpicklingError("wrong magic number")
    _version, _machine = TensorUnpickler(file).load(), TensorUnpickler(file).load()
    unpickler = TensorUnpickler(file)
    saved = unpickler.load()
    file_size = os.fstat(file.fileno()).st_size
    data = {}
    for key in TensorUnpickler(file).load():
        header = file.read(8)
        size = int.from_bytes(header, "little") * unpickler.storages[key].dtype.itemsize
        if len(header) < 8 or file.tell() + size > file_size:
            raise EOFError("it ends inside a tensor")
        data[key] = file.read(size)
    return saved, data


def _state_dict(saved: Any) -> dict[str, View]:
    if isinstance(saved, dict):
        saved = next((saved[key] for key in _WRAPPERS if isinstance(saved.get(key), dict)), saved)
        if views := {str(name): value for name, value in saved.items() if isinstance(value, View)}:
            return views
    raise ValueError("it holds no dict of tensors")
