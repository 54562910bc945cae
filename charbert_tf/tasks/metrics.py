"""Scores for labels, entities and numbers, as scikit-learn, the CoNLL scorer and SciPy define them.

Those libraries are imported where they are used: they are slow to import, and predicting needs neither.
"""

from collections.abc import Sequence
from typing import Any

_NOTHING = ""  # the label of what is not there


def label_scores(
    gold: Sequence[str],
    predicted: Sequence[str],
    labels: Sequence[str],
    negative_label: str | None,
    missed: Sequence[str] = (),
) -> dict[str, Any]:
    """No average counts the negative label. Each of `missed` is a gold label that got no prediction."""
    positives = [label for label in labels if label != negative_label]
    scores = _by_class([*gold, *missed], [*predicted, *[_NOTHING] * len(missed)], positives)
    right = sum(one == other for one, other in zip(gold, predicted, strict=True))
    return {"accuracy": right / len(gold), **scores, "examples": len(gold)}


def entity_scores(gold: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> dict[str, Any]:
    """An entity is right only if its span and type both are."""
    theirs, ours = (
        {(row, start, end): kind for row, tags in enumerate(rows) for kind, start, end in spans(tags)}
        for rows in (gold, predicted)
    )
    places = sorted(theirs | ours)
    kinds = sorted({*theirs.values(), *ours.values()})
    wanted, given = ([found.get(place, _NOTHING) for place in places] for found in (theirs, ours))
    return {**_by_class(wanted, given, kinds), "examples": len(gold)}


def spans(tags: Sequence[str]) -> list[tuple[str, int, int]]:
    """(type, start, exclusive end) of each entity. An I- that continues none begins one."""
    found: list[tuple[str, int, int]] = []
    for index, tag in enumerate(well_formed(tags)):
        if tag.startswith("B"):
            found.append((tag[2:], index, index + 1))
        elif tag.startswith("I"):
            found[-1] = (*found[-1][:2], index + 1)
    return found


def well_formed(tags: Sequence[str]) -> list[str]:
    return [
        f"B{tag[1:]}" if tag.startswith("I") and before[2:] != tag[2:] else tag
        for before, tag in zip(["O", *tags], tags, strict=False)
    ]


def correlations(gold: Sequence[float], predicted: Sequence[float]) -> dict[str, Any]:
    """Where either side is constant, a correlation is undefined and is given as 0."""
    from scipy import stats

    defined = len(set(gold)) > 1 and len(set(predicted)) > 1
    return {
        "pearson": float(stats.pearsonr(gold, predicted).statistic) if defined else 0.0,
        "spearman": float(stats.spearmanr(gold, predicted).statistic) if defined else 0.0,
        "mean_squared_error": sum((a - b) ** 2 for a, b in zip(gold, predicted, strict=True)) / len(gold),
        "examples": len(gold),
    }


def _by_class(gold: Sequence[str], predicted: Sequence[str], classes: Sequence[str]) -> dict[str, Any]:
    """`f1`, `precision` and `recall` are micro averages."""
    from sklearn import metrics

    def scores(average: str | None) -> Any:
        return metrics.precision_recall_fscore_support(
            gold, predicted, labels=classes, average=average, zero_division=0
        )

    if not classes:
        return dict.fromkeys(("f1", "precision", "recall", "macro_f1"), 0.0) | {"per_class": {}}
    precision, recall, f1, _ = scores("micro")
    return {
        "f1": float(f1),
        "precision": float(precision),
        "recall": float(recall),
        "macro_f1": float(scores("macro")[2]),
        "per_class": {
            label: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(support)}
            for label, p, r, f, support in zip(classes, *scores(None), strict=True)
        },
    }
