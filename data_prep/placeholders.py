"""What de-identification left in clinical notes: MIMIC-III's [**Last Name 12**] and MIMIC-IV's ___."""

import re

_PLACEHOLDER = re.compile(r"\[\*\*([^*\[\]]{0,200})\*\*\]|(?<!_)___(?!_)")
_KINDS = {  # the first that fits
    "hospital": "hospital|ward",
    "place": "location|address|state|country|university|company|po box",
    "name": "name|initial|doctor|attending",
    "date": r"date|month|year|day|^[\s\d]*[-/][-/\s\d]*$|^\s*2[12]\d\d\s*$",
    "age": r"\bage\b",
    "number": r"number|identifier|phone|fax|\bid\b|^[\s\d]+$",
}


def replace_placeholders(passage: str, how: str) -> tuple[str, int]:
    """As --placeholders says, and how many there were."""
    if "[**" not in passage and "___" not in passage:
        return passage, 0
    replaced, count = _PLACEHOLDER.subn(
        lambda found: _kind(found[1] or "") if how == "word" else " ", passage
    )
    return (passage if how == "keep" else " ".join(replaced.split())), count


def _kind(description: str) -> str:
    kind = next((kind for kind, sign in _KINDS.items() if re.search(sign, description.lower())), "unknown")
    return f" {kind} "
