"""What a command says on standard error: its log, and the command that is likely to follow."""

import logging
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)

_MAX_REPEATS = 3


class Messages(logging.Handler):
    """Of messages with the same `extra={"if_many": ...}` it shows the first few, and counts them all."""

    def __init__(self) -> None:
        super().__init__()
        self._alike: Counter[str] = Counter()
        for package in ("charbert_tf", "data_prep"):
            logger = logging.getLogger(package)
            logger.handlers, logger.propagate = [self], False
            logger.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        if kind := getattr(record, "if_many", None):
            self._alike[kind] += 1
            if self._alike[kind] > _MAX_REPEATS:
                return
        else:
            self.summarise()
        _show(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    def summarise(self) -> None:
        for kind, count in self._alike.items():
            if count > _MAX_REPEATS:
                _show(f"warning: {count - _MAX_REPEATS:,} more {kind}.")
                self._alike[kind] = _MAX_REPEATS


def _show(message: str) -> None:
    sys.stdout.flush()  # or, where both go to one file, results come after what is said about them
    print(message, file=sys.stderr)  # looked up each time, because a progress bar replaces it


def next_step(purpose: str, command: str, **flags: object) -> None:
    """Values in capitals are for the user to fill in."""
    words = (f"--{name}={shlex.quote(str(value))}" for name, value in flags.items())
    log.info("Next, to %s: charbert %s %s", purpose, command, " ".join(words))


def next_finetune(model: object) -> None:
    next_step("fine-tune it", "finetune", init_checkpoint=model, task="TASK", data_dir="FOLDER")


@contextmanager
def without_next_steps() -> Iterator[None]:
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False
