import numpy as np
import pytest
from scipy import stats

from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.data.examples import Example
from charbert_tf.tasks.regression import Regression
from charbert_tf.tasks.task import Gold


def correlations(gold, predicted):
    examples = [Example("", "", score=score) for score in gold]
    return Regression.score(Gold(examples, ()), [{"score": score} for score in predicted])


def test_correlations_are_scipys():
    gold, noise = np.random.RandomState(0).randn(2, 50).round(1)
    scores = correlations(list(gold), list(gold + noise))
    assert scores["pearson"] == pytest.approx(np.corrcoef(gold, gold + noise)[0, 1])
    assert scores["spearman"] == pytest.approx(stats.spearmanr(gold, gold + noise).statistic)
    assert correlations([1, 2], [3, 3])["pearson"] == 0


def test_an_ensemble_takes_the_mean():
    assert Regression.vote([{"score": 1}, {"score": 2}, {"score": 6}]) == {"score": 3}


def test_a_head_that_is_trained_further_keeps_its_scale():
    trained = HeadConfig("clinicalsts", ("score",), 64, score_scale=(2.5, 1.5))
    continued = Regression.continued_head(trained, HeadConfig("regression", ("score",), 128))
    assert (continued.task, continued.score_scale) == ("regression", (2.5, 1.5))
