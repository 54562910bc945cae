import numpy as np
import pytest
import tensorflow as tf

from charbert_tf.batching.word_cache import WordCache
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.encoders.bert import Backbone
from charbert_tf.text.characters import character_ids
from tests.trained import MICRO


@pytest.fixture
def backbone():
    return Backbone(ModelConfig(**MICRO))


def checked(cache, backbone):
    """Calls the cache, holds its vectors to the plain path's, and gives how many words it then has."""
    traced = tf.function(
        lambda words: tf.gather(*cache(words)), [tf.TensorSpec([None], tf.string)], autograph=False
    )

    def call(text):
        words = tf.constant(text.split())
        np.testing.assert_allclose(traced(words), backbone.embedder([character_ids(words)]), atol=1e-6)
        return int(cache.size())

    return call


def test_it_keeps_each_word_once_until_it_is_full(backbone, monkeypatch):
    monkeypatch.setattr("charbert_tf.batching.word_cache._MAX_CACHED_VALUES", 6 * MICRO["hidden_size"])
    call = checked(WordCache(backbone), backbone)
    texts = ["a dose a day", "a dose", "[CLS] naïve dose", "of the drug", "1 2 3 4 5 6 7 8", "8 1"]
    assert [call(text) for text in texts] == [3, 3, 5, 3, 6, 2]


def test_a_change_to_any_one_weight_empties_it(backbone):
    call = checked(WordCache(backbone), backbone)
    for weight in backbone.embedder.weights:
        assert call("a high dose") == 3
        values = np.array(weight)
        values.flat[-1] += 1
        weight.assign(values)
        assert call("dose") == 1


def test_known_words_do_not_reach_the_cnn(backbone, monkeypatch):
    cache = WordCache(backbone)
    first = tf.gather(*cache(tf.constant(["high", "dose"])))
    monkeypatch.setattr(backbone.embedder, "features", None)
    np.testing.assert_array_equal(tf.gather(*cache(tf.constant(["dose", "high"]))), first[::-1])
