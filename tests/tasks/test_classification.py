import random

import numpy as np
import pytest
from sklearn import metrics as sklearn

from charbert_tf.data.examples import Example
from charbert_tf.tasks.classification import Classification
from charbert_tf.tasks.task import Gold


def label_scores(gold, predicted, labels, negative, missed=()):
    examples = [Example("", "", label) for label in gold]
    return Classification.score(Gold(examples, labels, negative, missed), [{"label": p} for p in predicted])


@pytest.mark.parametrize("negative", [None, "none"])
def test_label_scores_are_scikit_learns(negative):
    rng, labels = random.Random(0), ["a", "b", "none"]
    gold, predicted = (rng.choices(labels, k=200) for _ in range(2))
    scores = label_scores(gold, predicted, labels, negative)
    report = sklearn.classification_report(gold, predicted, output_dict=True)
    counted = [label for label in labels if label != negative]
    assert scores["accuracy"] == pytest.approx(report["accuracy"])
    assert scores["f1"] == pytest.approx(sklearn.f1_score(gold, predicted, labels=counted, average="micro"))
    assert scores["macro_f1"] == pytest.approx(np.mean([report[label]["f1-score"] for label in counted]))
    assert scores["per_class"]["b"]["recall"] == pytest.approx(report["b"]["recall"])


def test_a_relation_without_an_example_lowers_recall_alone():
    scores = label_scores(["a", "none"], ["a", "none"], ["a", "none"], "none", missed=["a"] * 3)
    assert (scores["precision"], scores["recall"], scores["accuracy"]) == (1, 0.25, 1)


@pytest.mark.parametrize(
    ("members", "winner"),
    [
        ([("a", 0.6), ("a", 0.6), ("b", 1.0)], "a"),
        ([("a", 0.6), ("b", 0.9)], "b"),
        ([("b", 0.75), ("a", 0.75)], "a"),
    ],
)
def test_the_majority_wins_and_then_the_higher_probability(members, winner):
    rows = [{"label": label, "probabilities": {"a": 1 - p, "b": 1 - p} | {label: p}} for label, p in members]
    assert Classification.vote(rows) == {"label": winner}
