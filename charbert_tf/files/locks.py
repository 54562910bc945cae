"""Keeps two processes from writing to one output folder."""

import fcntl
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charbert_tf.errors import InputError

log = logging.getLogger(__name__)


class FolderInUse(InputError):
    """By another process."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops the lock with its process, however that ends, so none is ever stale."""
    is_new, path = not folder.exists(), folder / ".lock"
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="utf-8") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.seek(0)
            raise FolderInUse(
                f"{folder} is in use by {file.read(200) or 'another process'}; "
                "wait for that, or choose a new --output_dir"
            ) from None
        except OSError as error:  # some cluster file systems have no locks
            log.warning("%s cannot be locked (%s), so start no second run in it", folder, error.strerror)
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}")
        file.flush()
        try:
            yield
        finally:
            if is_new and list(folder.iterdir()) == [path]:  # a refused command leaves nothing behind
                path.unlink()
                folder.rmdir()
