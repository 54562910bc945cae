"""Counts what a reader changes or leaves out, so as to say it once for a whole split."""

import logging
from collections import Counter

log = logging.getLogger(__name__)


class Notices:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, tuple[int, str]] = {}  # the log level, and the first place

    def note(self, what: str, place: str) -> None:
        """`what` is a plural phrase, such as "attributes, which are not used"."""
        self.counts[what] += 1
        self._first.setdefault(what, (logging.INFO, place))

    def warn(self, what: str, place: str) -> None:
        self._first.setdefault(what, (logging.WARNING, place))
        self.note(what, place)

    def report(self, subject: str) -> None:
        for what, (level, place) in self._first.items():
            log.log(level, "%s: %s: %d, the first in %s.", subject, what, self.counts[what], place)
