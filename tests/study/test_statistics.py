import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.data.examples import Example
from charbert_tf.finetuning.scoring import AnswerKey
from charbert_tf.study.error_analysis import analyse_errors
from charbert_tf.study.significance import almost_stochastic_order, violation_ratio
from charbert_tf.study.summary import average_significance, leave_one_out
from charbert_tf.tasks.tagging import Tagging
from charbert_tf.tasks.task import Gold


def test_almost_stochastic_order_is_deepsigs(reference):
    for case in reference("aso"):
        assert almost_stochastic_order(case["a"], case["b"]) == pytest.approx(case["epsilon"], abs=0.03)


@given(*[st.lists(st.integers(0, 9), min_size=1, max_size=6)] * 2)
def test_the_violation_ratio_is_the_integral_over_quantiles(ours, theirs):
    points = (np.arange(60) + 0.5) / 60  # every step of either lies on a sixtieth
    lead = np.subtract(*(np.quantile(scores, points, method="inverted_cdf") for scores in (ours, theirs)))
    expected = (lead[lead < 0] ** 2).sum() / (lead**2).sum() if lead.any() else 0.5
    assert violation_ratio(np.array([ours]), np.array([theirs]))[0] == pytest.approx(expected)


def labelled(label, probability):
    return {
        "label": label,
        "probabilities": {"a": 1 - probability, "b": 1 - probability} | {label: probability},
    }


def test_each_ensemble_leaves_one_seed_out():
    key = AnswerKey("mednli", "test", ["a", "b"], None, [], [Example("", "", "a")])
    seeds = [[labelled(label, 0.9)] for label in "aabb"]
    assert leave_one_out(seeds, key) == [0, 0, 1, 1]


def test_entities_are_confused_by_span_and_errors_come_most_confident_first():
    words = ("hay", "fever", "and", "azol")
    examples = [Example(id_, "", words=words, tags=("B-d", "I-d", "O", "B-x")) for id_ in "12"]
    rows = [
        {"tags": ["O", "B-d", "O", "B-x"], "confidences": [1, 0.6, 1, 1]},
        {"tags": ["B-d", "I-d", "O", "B-d"], "confidences": [1, 1, 1, 0.8]},
    ]
    found = analyse_errors(Tagging, Gold(examples, ["O", "B-d", "I-d", "B-x", "I-x"]), rows, 5)
    assert found["confusion"] == {"labels": ["d", "x", "(none)"], "counts": [[1, 0, 1], [1, 1, 0], [1, 0, 0]]}
    assert [(error["text"][1], error["confidence"]) for error in found["errors"]] == [
        ("azol", 0.8),
        ("fever", 0.6),
    ]


def test_significance_is_averaged_by_name_over_the_studies_that_have_a_pair():
    one = {"significance": {"models": ["a", "b"], "epsilon": [[None, 0.0], [1.0, None]]}}
    other = {"significance": {"models": ["b", "a"], "epsilon": [[None, 0.5], [0.8, None]]}}
    assert average_significance([one, {"significance": None}]) is None
    assert average_significance([one, other]) == {
        "models": ["a", "b"],
        "epsilon": [[None, 0.4], [0.75, None]],
    }
