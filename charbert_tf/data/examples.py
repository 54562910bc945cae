"""What every data set reader returns, and what every model is asked about."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Answer:
    text: str
    start: int | None  # where `text` stands in the context, in characters; None if it could not be found


@dataclass(frozen=True)
class Example:
    """One of `label`, `score`, `tags` and `answers` is set, or in an unlabelled test set none."""

    id: str
    text: str  # a question, in question answering; the `words` joined by spaces, in tagging
    label: str | None = None
    text_pair: str | None = None  # the second text of a pair, or a question's context
    score: float | None = None
    words: tuple[str, ...] | None = None  # as the user split them
    tags: tuple[str, ...] | None = None  # IOB2, one a word
    answers: tuple[Answer, ...] | None = None  # empty for a question that has no answer

    @property
    def is_labelled(self) -> bool:
        return (self.label, self.score, self.tags, self.answers) != (None, None, None, None)


@dataclass(frozen=True)
class Splits:
    """A split that the data does not have is empty."""

    train: list[Example]
    dev: list[Example]
    test: list[Example]
    labels: tuple[str, ...] = ()  # the classes or the tags, in the order of the model's outputs
    # By split: the labels of gold relations that no example stands for. Each is scored as a miss.
    missed: dict[str, list[str]] = field(default_factory=dict)


def fingerprint(*splits: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for examples in splits:
        for example in examples:
            digest.update(json.dumps(example, default=_set_fields).encode())
        digest.update(b"\n")
    return digest.hexdigest()


def _set_fields(value: Any) -> dict[str, Any]:
    """Leaves out what is None, so that a field added later changes no stored run's fingerprint."""
    return {name: field for name, field in vars(value).items() if field is not None}
