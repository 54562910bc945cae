"""Scores for labels, as scikit-learn defines them."""

from collections.abc import Sequence
from typing import Any


def label_scores(
    gold: Sequence[str], predicted: Sequence[str], labels: Sequence[str], negative_label: str | None
) -> dict[str, Any]:
    """`f1`, `precision` and `recall` are micro averages. No average counts the negative label."""
    from sklearn import metrics  # slow to import, and serving never needs it

    positives = [label for label in labels if label != negative_label]

    def scores(average: str | None) -> Any:
        return metrics.precision_recall_fscore_support(
            gold, predicted, labels=positives, average=average, zero_division=0
        )

    precision, recall, f1, _ = scores("micro")
    return {
        "f1": float(f1),
        "precision": float(precision),
        "recall": float(recall),
        "macro_f1": float(scores("macro")[2]),
        "accuracy": float(metrics.accuracy_score(gold, predicted)),
        "examples": len(gold),
        "per_class": {
            label: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(support)}
            for label, p, r, f, support in zip(positives, *scores(None), strict=True)
        },
    }
