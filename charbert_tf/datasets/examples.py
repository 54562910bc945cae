"""What every data set reader returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    id: str
    text: str
    label: str | None  # None in an unlabelled test set


@dataclass(frozen=True)
class Splits:
    """A split that the data does not have is empty."""

    train: list[Example]
    dev: list[Example]
    test: list[Example]
