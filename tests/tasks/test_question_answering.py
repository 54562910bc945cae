import pytest

from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.tasks.question_answering import QuestionAnswering, answer_scores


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


def test_the_majority_wins_and_then_the_most_confident_member():
    rows = [{"answer": "x", "score": 1}, {"answer": "", "score": -5}, {"answer": "x", "score": 2}]
    assert [QuestionAnswering.vote(members)["answer"] for members in (rows, rows[:2])] == ["x", ""]


@pytest.mark.parametrize(("trained", "new", "expected"), [(None, 0.0, 0.0), (2.0, None, 2.0)])
def test_a_head_may_learn_to_give_no_answer_and_keeps_that(trained, new, expected):
    heads = (HeadConfig("squad", ("start", "end"), 64, null_score_diff_threshold=t) for t in (trained, new))
    assert QuestionAnswering.continued_head(*heads).null_score_diff_threshold == expected
