"""Exact match and F1 of answers, by the rules of SQuAD 2.0 (Rajpurkar et al. 2018)."""

import re
import statistics
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


def answer_scores(gold: Sequence[Sequence[str]], predicted: Sequence[str]) -> dict[str, Any]:
    """A question scores against the best of its `gold` answers. With none, only "" is right."""
    rows = []
    for answers, prediction in zip(gold, predicted, strict=True):
        ours = _words(prediction)
        accepted = [words for words in map(_words, answers) if words] or [[]]
        rows.append((ours in accepted, max(_overlap(ours, words) for words in accepted), bool(answers)))

    groups = {"": rows}
    if len({has_answer for *_, has_answer in rows}) == 2:
        groups["answerable_"] = [row for row in rows if row[2]]
        groups["unanswerable_"] = [row for row in rows if not row[2]]
    scores: dict[str, Any] = {}
    for prefix, group in groups.items():
        scores[f"{prefix}exact_match"] = statistics.fmean(row[0] for row in group)
        scores[f"{prefix}f1"] = statistics.fmean(row[1] for row in group)
        scores[f"{prefix}examples"] = len(group)
    return scores


def _words(answer: str) -> list[str]:
    return _ARTICLE.sub(" ", answer.lower().translate(_NO_PUNCTUATION)).split()


def _overlap(ours: list[str], theirs: list[str]) -> float:
    if not (ours or theirs):
        return 1.0
    return 2 * (Counter(ours) & Counter(theirs)).total() / (len(ours) + len(theirs))
