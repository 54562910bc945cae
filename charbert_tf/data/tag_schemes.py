"""Converts tags in IOB1, IOB2, BIOES or BILOU to IOB2."""

import re
from collections.abc import Iterable

OUTSIDE = "O"
UNTYPED = "ENTITY"  # the type of a bare B or I

_TAG = re.compile(r"([BIESLUM])(?:[-_](\S.*))?", re.IGNORECASE)
_CONTINUES = "IELM"  # prefixes that can continue the mention before them
_STAYS_OPEN = "BIM"  # prefixes after which the mention can continue


def is_tag(text: str) -> bool:
    return text.upper() == OUTSIDE or bool(_TAG.fullmatch(text))


def entity_type(tag: str) -> str | None:
    return (match[2] or UNTYPED) if (match := _TAG.fullmatch(tag)) else None


def to_iob2(tags: Iterable[str]) -> tuple[str, ...]:
    """One rule covers every scheme: a tag that cannot continue the previous mention starts a new one."""
    converted = []
    open_type = None
    for tag in tags:
        kind, position = entity_type(tag), tag[0].upper()
        if kind is None:
            converted.append(OUTSIDE)
        else:
            converted.append(f"I-{kind}" if kind == open_type and position in _CONTINUES else f"B-{kind}")
        open_type = kind if position in _STAYS_OPEN else None
    return tuple(converted)


def tags_of_types(types: Iterable[str]) -> tuple[str, ...]:
    return (OUTSIDE, *(f"{position}-{kind}" for kind in types for position in "BI"))
