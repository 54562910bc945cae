"""What the readers take and give."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from charbert_tf.settings.data import CorpusSettings

Form = Literal["sentences", "paragraphs", "wikitext"]


class Reading(NamedTuple):
    lines: Iterable[tuple[int, str]]
    name: str
    settings: CorpusSettings
    skipped: Counter[str]  # what holds no text, by reason


class Source(NamedTuple):
    """A document. Its passages may be read lazily, so read them to their end before asking for the next."""

    passages: Iterable[str]
    form: Form = "paragraphs"


Reader = Callable[[Reading], Iterator[Source]]
