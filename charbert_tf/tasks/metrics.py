"""Precision, recall and F1, which several kinds of task share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

NO_LABEL = ""  # the prediction for a gold item that was missed, or the gold label of a spurious one


def precision_recall_f1(
    gold: Sequence[str], predicted: Sequence[str], classes: Sequence[str]
) -> dict[str, Any]:
    """`f1`, `precision` and `recall` are micro averages over `classes`."""
    from sklearn import metrics  # slow to import, and predicting does not need it

    if not classes:
        return dict.fromkeys(("f1", "precision", "recall", "macro_f1"), 0.0) | {"per_class": {}}
    # As integers, which scikit-learn scores many times faster than strings.
    ids = {label: id_ for id_, label in enumerate(classes)}
    true, given = (np.array([ids.get(label, -1) for label in labels]) for labels in (gold, predicted))

    def scores(average: str | None) -> Any:
        return metrics.precision_recall_fscore_support(
            true, given, labels=list(ids.values()), average=average, zero_division=0
        )

    (precision, recall, f1, _), per_class = scores("micro"), scores(None)
    return {
        "f1": float(f1),
        "precision": float(precision),
        "recall": float(recall),
        "macro_f1": float(per_class[2].mean()),
        "per_class": {
            label: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(support)}
            for label, p, r, f, support in zip(classes, *per_class, strict=True)
        },
    }
