"""The last line of a run: the command that is likely to follow."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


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
