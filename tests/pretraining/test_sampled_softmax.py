"""The sampled softmax, held to the full one."""

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.heads import MaskedWordHead
from charbert_tf.pretraining.objective import CandidateSampler

FREQUENCIES = np.random.RandomState(0).permutation(10_000 // np.arange(1, 201)).tolist()


def draws(count, times):
    sampler = CandidateSampler(FREQUENCIES, count)
    draw = tf.function(lambda seeds: tf.map_fn(sampler, seeds, fn_output_signature=(tf.int32, tf.float32)))
    return [column.numpy() for column in draw(tf.constant([[7, turn] for turn in range(times)], tf.int64))]


@pytest.mark.parametrize("count", [1, 40, 199])
def test_a_word_is_drawn_as_often_as_its_stated_probability_and_never_twice(count):
    ids, log_probabilities = draws(count, 2000)
    assert {len(set(row)) for row in ids} == {count}
    shares = np.bincount(ids.ravel(), minlength=200) / 2000
    np.testing.assert_allclose(shares[ids], np.exp(log_probabilities), atol=0.04)
    assert (shares[np.argmax(FREQUENCIES)] == 1) == (count > 1)


def test_the_denominator_is_estimated_without_bias():
    head = MaskedWordHead(ModelConfig(hidden_size=8), 200)
    rng = np.random.RandomState(0)
    head.words.assign(rng.normal(0, 0.2, (200, 8)))
    head.bias.assign(np.log(FREQUENCIES))
    vectors = rng.normal(size=(3, 8)).astype("float32")
    true_ids = np.argsort(FREQUENCIES)[[-1, -20, 0]].astype("int32")  # always, often and seldom drawn too
    full = head(vectors).numpy()
    sampled = np.array(
        [
            head(
                vectors,
                None,
                {"true_ids": true_ids, "candidate_ids": ids, "log_probabilities": log_probabilities},
            )
            for ids, log_probabilities in zip(*draws(40, 100), strict=True)
        ]
    )
    np.testing.assert_allclose(sampled[0, :, 0], full[range(3), true_ids], atol=1e-5)
    estimate = scipy.special.logsumexp(sampled, axis=(0, 2)) - np.log(100)
    np.testing.assert_allclose(estimate, scipy.special.logsumexp(full, axis=1), atol=0.015)
