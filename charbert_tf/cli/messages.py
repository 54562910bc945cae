"""Shows the packages' log on standard error."""

import logging
import sys
from collections import Counter

_MOST_ALIKE = 3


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
            if self._alike[kind] > _MOST_ALIKE:
                return
        else:
            self.sum_up()
        _show(("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())

    def sum_up(self) -> None:
        for kind, count in self._alike.items():
            if count > _MOST_ALIKE:
                _show(f"warning: {count - _MOST_ALIKE:,} more {kind}.")
                self._alike[kind] = _MOST_ALIKE


def _show(message: str) -> None:
    sys.stdout.flush()  # or, where both go to one file, results come after what is said about them
    print(message, file=sys.stderr)  # looked up each time, because a progress bar stands in for it
