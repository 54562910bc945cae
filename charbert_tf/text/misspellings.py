"""The paper's four kinds of typo."""

import random
import string

_KINDS = ("remove", "add", "replace", "swap")


def misspell(word: str, rng: random.Random) -> str:
    """Removes, adds or replaces a character, or swaps two. The result is never empty, nor `word` itself."""
    while True:
        kind, letter = rng.choice(_KINDS), rng.choice(string.ascii_lowercase)
        at = rng.randrange(len(word) + (kind == "add"))
        before, here, after = word[:at], word[at : at + 1], word[at + 1 :]
        middle = {"remove": "", "add": letter + here, "replace": letter, "swap": after[:1] + here}[kind]
        typo = before + middle + (after[1:] if kind == "swap" else after)
        if typo and typo != word:
            return typo
