"""Fetches a file once into the user's cache, and checks that it is the expected one."""

import hashlib
import http.client
import logging
import os
import queue
import threading
import urllib.request
from pathlib import Path

from charbert_tf.errors import InputError
from charbert_tf.io.writing import replacing

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 8.0

_NETWORK_ERRORS = (OSError, http.client.HTTPException)


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "charbert_tf"


def fetch(url: str, file_name: str, *, sha256: str, size: int, cure: str) -> Path:
    """Returns the cached copy of `url`, downloading it if need be. `cure` ends the message of any failure."""
    path = cache_dir() / file_name
    try:
        if path.is_file():
            if _sha256(path) == sha256:
                return path
            log.warning("%s is damaged: downloading it again.", path)
        log.info("Downloading %s to %s", url, path)
        with replacing(path) as scratch:
            with _connect(url) as response, scratch.open("wb") as file:
                # Anything longer is the wrong file, and need not fill the disk to prove it.
                while file.tell() <= size and (block := response.read(1 << 16)):
                    file.write(block)
                if response.length and file.tell() <= size:  # bytes that were promised and never came
                    raise ConnectionError(f"cut off after {file.tell():,} of {size:,} bytes")
            if (found := _sha256(scratch)) != sha256:
                raise InputError(f"{url}: the download has sha256 {found}, not {sha256}; {cure}")
    except _NETWORK_ERRORS as error:
        raise InputError(f"{url}: cannot be downloaded ({getattr(error, 'reason', error)}); {cure}") from None
    return path


def _connect(url: str) -> http.client.HTTPResponse:
    """Waits in a thread, as urllib's timeout skips the name look-up and starts anew for each address."""
    outcomes: queue.SimpleQueue[http.client.HTTPResponse | Exception] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            outcomes.put(urllib.request.build_opener().open(url, timeout=TIMEOUT_SECONDS))
        except _NETWORK_ERRORS as error:
            outcomes.put(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        outcome = outcomes.get(timeout=TIMEOUT_SECONDS)
    except queue.Empty:
        raise TimeoutError(f"no answer in {TIMEOUT_SECONDS:g} seconds") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
