"""Counts words exactly, in memory that does not grow with how many distinct ones there are."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from charbert_tf.errors import InputError

_MOST_IN_MEMORY = 200_000


class WordCounts:
    """The counts go on into a database, which SQLite keeps in a file in TMPDIR and removes on `close`."""

    def __init__(self) -> None:
        self._recent: Counter[str] = Counter()
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE counts (word TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID")
        self.total = 0

    def update(self, counts: Mapping[str, int]) -> None:
        self._recent.update(counts)
        self.total += sum(counts.values())
        if len(self._recent) > _MOST_IN_MEMORY:
            self._flush()

    def distinct(self) -> int:
        self._flush()
        return int(self._database.execute("SELECT count(*) FROM counts").fetchone()[0])

    def commonest_first(self) -> Iterator[tuple[str, int]]:
        """Ties go by spelling."""
        self._flush()
        with _explaining():
            return self._database.execute("SELECT word, count FROM counts ORDER BY count DESC, word")

    def of(self, words: Iterable[str]) -> list[int]:
        self._flush()
        query = "SELECT coalesce(sum(count), 0) FROM counts WHERE word = ?"
        return [self._database.execute(query, (word,)).fetchone()[0] for word in words]

    def close(self) -> None:
        self._database.close()

    def _flush(self) -> None:
        with _explaining(), self._database:
            self._database.executemany(
                "INSERT INTO counts VALUES (?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count",
                sorted(self._recent.items()),
            )
        self._recent.clear()


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise InputError(
            f"the word counts cannot be stored ({error}); set TMPDIR to a disk with room"
        ) from None
