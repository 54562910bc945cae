"""Unpickles what torch.save wrote without running it: each allowed name stands for plain data."""

import pickle
from collections import OrderedDict
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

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


class ForbiddenNameError(pickle.UnpicklingError):
    """The pickle names a class or function that a dict of tensors does not need."""


class Storage(NamedTuple):
    """A run of numbers that lies outside the pickle. Tensors may share one."""

    key: str
    dtype: np.dtype


class View(NamedTuple):
    """A tensor. The offset and strides count numbers, not bytes."""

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
        # A pickle can set attributes on what it is handed, so it gets functions made for it alone.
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
