"""Scores as people write them -> numbers, and which column of a table holds them."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from charbert_tf.data.columns import SCORE_NAMES, Samples, mostly
from charbert_tf.data.splits import RawSplit
from charbert_tf.data.text_rows import Target
from charbert_tf.errors import InputError

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_LARGEST_FLOAT32 = 3.4e38


def parse_scores(spellings: Sequence[tuple[str, str]]) -> list[float]:
    """Takes one file's (spelling, place) pairs, as only its other scores can tell what `1,250` means."""
    unmistakable = "".join(text for text, _ in spellings if not _MAYBE_THOUSANDS.fullmatch(text))
    decimal_marks = {mark for mark in ".," if mark in unmistakable} or {"."}
    scores = []
    for text, place in spellings:
        score = float(text.replace(",", ".").replace("−", "-")) if _NUMBER.fullmatch(text) else math.nan
        if not abs(score) < _LARGEST_FLOAT32:
            raise InputError(f"{place}: the score {text[:80]!r} is not a finite number; write one like 3.5")
        if (match := _MAYBE_THOUSANDS.fullmatch(text)) and decimal_marks != {match[1]}:
            raise InputError(
                f"{place}: the score {text!r} may be {score:g} or {score * 1000:g}; "
                "write all scores with a decimal point and no thousands separator"
            )
        scores.append(score)
    return scores


def with_scores(part: RawSplit) -> RawSplit:
    """Turns the labels, which are text, into scores."""
    scores = iter(parse_scores([(row.example.label, row.place) for row in part.rows if row.example.label]))
    rows = [
        replace(row, example=replace(row.example, label=None, score=next(scores)))
        if row.example.label
        else row
        for row in part.rows
    ]
    return RawSplit(part.name, rows)


def score_target(is_required: bool) -> Target:
    def find_column(samples: Samples) -> int | None:
        numeric = [at for at, cells in samples.items() if mostly(cells, _NUMBER.fullmatch)]
        are_ids = numeric[:1] == [0] and len(set(filter(str.isdecimal, samples[0]))) == len(samples[0])
        if are_ids and (len(numeric) > 1 or not is_required):
            del numeric[0]
        # A second column of numbers is left over, and gets the message that asks for the flags.
        return max(numeric, default=None)

    return Target(SCORE_NAMES, find_column)
