import random

import numpy as np
import pytest
from seqeval import metrics as seqeval
from seqeval.scheme import IOB2
from sklearn import metrics as sklearn

from charbert_tf.tasks.metrics import correlations, entity_scores, label_scores, well_formed
from charbert_tf.tasks.question_answering import answer_scores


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


@pytest.mark.parametrize("seed", range(5))
def test_entity_scores_are_seqevals_on_ill_formed_tags_too(seed):
    rng, tags = random.Random(seed), ["O", "O", "B-X", "I-X", "B-Y-Z", "I-Y-Z"]
    gold = [rng.choices(tags, k=rng.randint(1, 12)) for _ in range(60)]
    predicted = [[tag if rng.random() < 0.7 else rng.choice(tags) for tag in row] for row in gold]
    scores, report = (
        entity_scores(gold, predicted),
        seqeval.classification_report(gold, predicted, output_dict=True),
    )
    for ours, theirs in {"f1": "f1-score", "precision": "precision", "recall": "recall"}.items():
        assert scores[ours] == pytest.approx(report["micro avg"][theirs])
        assert scores["per_class"]["Y-Z"][ours] == pytest.approx(report["Y-Z"][theirs])
    mended = ([well_formed(row) for row in rows] for rows in (gold, predicted))
    assert scores["f1"] == pytest.approx(seqeval.f1_score(*mended, mode="strict", scheme=IOB2))


def test_correlations_are_scipys():
    from scipy import stats

    gold, noise = np.random.RandomState(0).randn(2, 50).round(1)
    scores = correlations(list(gold), list(gold + noise))
    assert scores["pearson"] == pytest.approx(np.corrcoef(gold, gold + noise)[0, 1])
    assert scores["spearman"] == pytest.approx(stats.spearmanr(gold, gold + noise).statistic)
    assert correlations([1, 2], [3, 3])["pearson"] == 0


@pytest.mark.parametrize(
    ("gold", "predicted", "exact", "f1"),
    [
        (["The Nile."], "nile", 1, 1),
        (["an ice-cold bath"], "icecold  bath", 1, 1),
        (["red blood cells", "cells"], "white cells", 0, 2 / 3),
        (["very very high"], "very high high", 0, 2 / 3),
        (["theatre"], "atre", 0, 0),
        (["fever"], "", 0, 0),
        ([], "", 1, 1),
        ([], "fever", 0, 0),
    ],
)
def test_answers_are_scored_by_squads_rules(gold, predicted, exact, f1):
    scores = answer_scores([gold], [predicted])
    assert (scores["exact_match"], scores["f1"]) == pytest.approx((exact, f1))
