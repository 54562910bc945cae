"""Paths to wherever `tf.io.gfile` reaches, such as gs://bucket/records.

tf.data reads the records, so the schemes have to be TensorFlow's own. It is imported only for such a path.
"""

import errno
import glob
import io
import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path, PosixPath
from types import SimpleNamespace
from typing import Any, Self

from charbert_tf.errors import InputError

_SCHEME_END = ":\0"  # stands for ://, which pathlib would shorten to :/; no real name contains a NUL
_BLOCK_BYTES = 1 << 20


def as_path(text: str) -> Path:
    if "://" not in text:
        return Path(text)
    schemes = sorted(filter(None, _gfile().get_registered_schemes()))
    if text.partition("://")[0] not in schemes:
        raise InputError(f"{text}: this TensorFlow reads only local paths and {'://, '.join(schemes)}://")
    return GfilePath(text.replace("://", _SCHEME_END, 1))


def matching_paths(pattern: str) -> list[Path]:
    """The path itself if it exists, since a real name may contain [ or *. Otherwise, the glob's matches."""
    path = as_path(pattern)
    if path.exists():
        return [path]
    if isinstance(path, GfilePath):
        return sorted(map(as_path, _gfile().glob(pattern)))
    return [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207 (may be absolute)


def remove_tree(folder: Path) -> None:
    if folder.exists():
        (_gfile().rmtree if isinstance(folder, GfilePath) else shutil.rmtree)(str(folder))


class GfilePath(PosixPath):
    """The methods of Path that our readers and writers use, implemented with `tf.io.gfile`."""

    def __str__(self) -> str:
        return super().__str__().replace(_SCHEME_END, "://", 1)

    def exists(self, **_: Any) -> bool:
        with _as_os_errors(self):
            return bool(_gfile().exists(str(self)))

    def is_dir(self, **_: Any) -> bool:
        return bool(_gfile().isdir(str(self)))

    def is_file(self, **_: Any) -> bool:
        return self.exists() and not self.is_dir()

    def resolve(self, strict: bool = False) -> Self:
        return self

    def stat(self, **_: Any) -> Any:
        with _as_os_errors(self):
            return SimpleNamespace(st_size=_gfile().stat(str(self)).length)

    def iterdir(self) -> Generator[Self, None, None]:
        with _as_os_errors(self):
            yield from (self / name for name in _gfile().listdir(str(self)))

    def mkdir(self, *_: Any, **__: Any) -> None:
        with _as_os_errors(self):
            _gfile().makedirs(str(self))

    def replace(self, target: Any) -> Any:
        with _as_os_errors(self):
            _gfile().rename(str(self), str(target), overwrite=True)
        return target

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.exists():
            with _as_os_errors(self):
                _gfile().remove(str(self))

    def open(self, mode: str = "r", *_: Any, **__: Any) -> Any:
        assert mode == "rb"
        self.stat()  # a GFile reports a missing file only on the first read
        return io.BufferedReader(_GfileReader(self), _BLOCK_BYTES)

    def write_bytes(self, data: Any) -> int:
        with _as_os_errors(self), _gfile().GFile(str(self), "wb") as file:
            file.write(bytes(data))
        return len(data)

    def write_text(self, data: str, *_: Any, **__: Any) -> int:
        return self.write_bytes(data.encode())


class _GfileReader(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._path, self._file = path, _gfile().GFile(str(path), "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _as_os_errors(self._path):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        with _as_os_errors(self._path):
            self._file.seek(offset, whence)
            return int(self._file.tell())


def _gfile() -> Any:
    import tensorflow as tf

    return tf.io.gfile


@contextmanager
def _as_os_errors(path: Path) -> Iterator[None]:
    import tensorflow as tf

    try:
        yield
    except tf.errors.OpError as error:
        number = errno.ENOENT if isinstance(error, tf.errors.NotFoundError) else errno.EIO
        raise OSError(number, error.message, str(path)) from None
