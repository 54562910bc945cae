"""The one exception that stands for a user's mistake, and the hint for a mistyped name."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message names it, the cause and, if known, the cure.

    Commands print the message without a traceback.
    """


def suggestion(word: str, known: Iterable[str], prefix: str = "", otherwise: str = "; see --help") -> str:
    """The end of a message."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {prefix}{close[0]}?" if close else otherwise
