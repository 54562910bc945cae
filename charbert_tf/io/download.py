"""Downloads a file once into the user's cache, and checks its SHA-256."""

import io
import logging
import os
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8.0  # for connecting to each of the server's addresses, and for each read


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "charbert_tf"


def fetch(url: str, file_name: str, *, sha256: str, size: int, cure: str) -> Path:
    """The cached copy of `url`, downloaded if it is missing or damaged. `cure` ends any error message."""
    import pooch

    path = cache_dir() / file_name

    def download(url: str, temporary: str, _: object) -> None:
        if path.exists():
            log.warning("%s is damaged: downloading it again.", path)
        log.info("Downloading %s to %s", url, path)
        with _LimitedFile(temporary, size) as file:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=1 << 16)(url, file, None)

    pooch.get_logger().setLevel(logging.WARNING)  # it has a handler of its own, which would repeat our lines
    try:
        pooch.retrieve(url, f"sha256:{sha256}", fname=file_name, path=path.parent, downloader=download)
    except (OSError, ValueError) as error:  # the errors of requests are OSErrors; a wrong hash, a ValueError
        raise InputError(f"{url}: cannot be downloaded ({_root_cause(error)}); {cure}") from None
    return path


class _LimitedFile(io.BufferedWriter):
    """A download that is longer than expected is the wrong file, so it is stopped early."""

    def __init__(self, path: str, size: int) -> None:
        super().__init__(io.FileIO(path, "w"))
        self._size = size

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._size:
            raise ValueError(f"it is longer than the expected {self._size:,} bytes")
        return super().write(data)


def _root_cause(error: BaseException) -> BaseException:
    """requests wraps "Connection refused" in three other exceptions."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
