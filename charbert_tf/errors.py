"""The exception for a user's mistake, and helpers for its message."""

import difflib
import importlib
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message names it, the cause and, if known, the fix.

    Commands print the message without a traceback.
    """


class MissingExtraError(InputError, ImportError):
    """The input is sound, but needs a library that is not installed."""


OnError = Callable[[InputError], None]


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Imports a library that only the `extra` installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(f"{purpose} needs {error.name}: pip install 'charbert-tf[{extra}]'") from None


def suggestion(word: str, known: Iterable[str], prefix: str = "", otherwise: str = "; see --help") -> str:
    """The end of a message about a mistyped `word`."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {prefix}{close[0]}?" if close else otherwise


def differences(stored: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Describes each flag that has changed. One that `stored` lacks is newer than it, and is left out."""
    return [
        f"--{name} was {was}, now {now[name]}" for name, was in stored.items() if now.get(name, was) != was
    ]


def each_guarded(
    read: Callable[[Iterable[T]], Iterable[U]], records: Iterable[T], on_error: OnError | None
) -> Iterator[U]:
    """What `read` makes of the records. With `on_error`, it gets a bad one's error, and reading goes on."""
    if on_error is None:
        yield from read(records)
        return
    for record in records:
        try:
            yield from list(read([record]))
        except InputError as error:
            on_error(error)
