"""Reads torch.save files without PyTorch and without running code: each allowed name maps to plain data."""

import os
import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from charbert_tf.errors import InputError

_STORAGE_TYPES: dict[str, Any] = {
    "FloatStorage": np.float32,
    "DoubleStorage": np.float64,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}

_LEGACY_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_WRAPPERS = ("state_dict", "model")  # where training scripts put the weights, beside the optimizer's state


class ForbiddenNameError(pickle.UnpicklingError):
    """The pickle names a class or function that a dict of tensors does not need."""


class Storage(NamedTuple):
    """A flat array that is stored outside the pickle. Tensors may share one."""

    key: str
    dtype: np.dtype


class View(NamedTuple):
    """A tensor. The offset and strides count elements, not bytes."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def of(self, data: bytes) -> np.ndarray:
        numbers = np.frombuffer(data, self.storage.dtype)
        if 0 in self.shape:
            return np.empty(self.shape, numbers.dtype)
        steps = zip(self.shape, self.strides, strict=True)
        last = self.offset + sum((size - 1) * stride for size, stride in steps)
        # as_strided checks nothing, and would read whatever memory lies past the end.
        if min((self.offset, *self.shape, *self.strides)) < 0 or last >= len(numbers):
            raise ValueError("a tensor reaches outside its storage")
        strides = [stride * numbers.itemsize for stride in self.strides]
        raw = numbers.view(f"u{numbers.itemsize}")[self.offset :]  # as_strided does not know bfloat16
        return np.lib.stride_tricks.as_strided(raw, self.shape, strides, writeable=False).view(numbers.dtype)


class TensorUnpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.storages: dict[str, Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        # A pickle can set attributes on the objects it is given, so each gets new functions of its own.
        match module, name:
            case "collections", "OrderedDict":
                return lambda items=(): OrderedDict(items)
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: View(storage, offset, shape, strides)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _STORAGE_TYPES:
                return name
        raise ForbiddenNameError(f"{module}.{name}")

    def persistent_load(self, pid: Any) -> Storage:
        kind, type_name, key, _device, _size, *slice_of_storage = pid
        if kind != "storage" or any(slice_of_storage):
            raise pickle.UnpicklingError("unknown kind of storage")
        return self.storages.setdefault(key, Storage(key, np.dtype(_STORAGE_TYPES[type_name])))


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
