"""Cuts documents into examples: a stretch of text, and then what follows it or something random.

Every word of a document is in some example. A random second part is shaped like the true one that it
replaces, in its length and in whether it ends a document, so that only the meaning tells them apart.
"""

import random
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from charbert_tf.settings.data import PrepareSettings
from data_prep.tokenized import TokenizedText

_SPECIAL_TOKENS_OF_A_PAIR = 3  # [CLS] and two [SEP]
_TRIES_FOR_A_FIT = 10


class Cut(NamedTuple):
    """Ranges of tokens. A stretch with no sentence break in it has no second part."""

    first: range
    second: range | None = None
    is_random: bool = False


class Cutter:
    def __init__(self, text: TokenizedText, settings: PrepareSettings, seed: int) -> None:
        self._settings = settings
        self._random = random.Random(seed)
        self._sentences: list[int] = text.sentence_bounds.tolist()
        self._bounds: list[int] = text.document_bounds.tolist()
        self._numbers: list[int] = text.document_numbers.tolist()
        self._makes_pairs = settings.next_sentence and len(set(self._numbers)) > 1

    def cut(self, document: int) -> Iterator[Cut]:
        start, document_end = self._bounds[document : document + 2]
        while start < document_end:
            end, breaks = self._stretch(start, document_end)
            if not (self._makes_pairs and breaks):
                yield Cut(range(start, end))
                start = self._next_start(start, end)
                continue
            middle = self._random.choice(breaks)
            if self._random.random() < 0.5:
                room = self._settings.max_seq_length - _SPECIAL_TOKENS_OF_A_PAIR - (middle - start)
                other = self._random_part(document, end - middle, room, end == document_end)
                yield Cut(range(start, middle), other, is_random=True)
                start = middle
            else:
                yield Cut(range(start, middle), range(middle, end))
                start = self._next_start(middle, end)

    def _stretch(self, start: int, document_end: int) -> tuple[int, list[int]]:
        """Where an example from `start` ends, and the sentence breaks inside it."""
        room = self._settings.max_seq_length - _SPECIAL_TOKENS_OF_A_PAIR + (not self._makes_pairs)
        lengths = [room]
        if self._random.random() < self._settings.short_seq_prob:
            lengths.insert(0, self._random.randint(2, room))
        for length in lengths:
            end = min(start + length, document_end)
            if breaks := self._breaks(start + 1, end):
                break
        return end, breaks

    def _next_start(self, start: int, end: int) -> int:
        """A sentence that was cut short begins the next example again, unless it began this part."""
        breaks = self._breaks(start + 1, end + 1)
        return breaks[-1] if breaks else end

    def _random_part(self, document: int, length: int, room: int, ends_document: bool) -> range:
        best = range(0)
        for _ in range(_TRIES_FOR_A_FIT):
            start, end = self._other_document(document)
            if ends_document:
                starts = self._breaks(max(start, end - room), end) or [end - room]
                part = range(min(starts, key=lambda first: abs(end - first - length)), end)
            else:
                first = self._random.choice(self._breaks(start, end - length) or [start])
                part = range(first, min(first + length, end))
            if not best or abs(len(part) - length) < abs(len(best) - length):
                best = part
            if len(best) == length:
                break
        return best

    def _other_document(self, document: int) -> list[int]:
        """Drawn by length, as a true second part is, unless one document is nearly all there is."""
        other = bisect_right(self._bounds, self._random.randrange(self._bounds[-1])) - 1
        while self._numbers[other] == self._numbers[document]:
            other = self._random.randrange(len(self._numbers))
        return self._bounds[other : other + 2]

    def _breaks(self, start: int, stop: int) -> list[int]:
        return self._sentences[bisect_left(self._sentences, start) : bisect_left(self._sentences, stop)]
