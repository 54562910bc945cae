"""Checked against brute-force enumeration of every tag sequence."""

import itertools
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from charbert_tf.data.tag_schemes import spans, tags_of_types
from charbert_tf.tasks.entity_decoding import decode
from tests.tasks.iob import well_formed


@tf.function(input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([None], tf.bool)], autograph=False)
def _decode(logits, begins_text):
    return decode(logits, begins_text)


def decoded(texts):
    begins = [index == 0 for text in texts for index in range(len(text))]
    found = _decode(np.concatenate(texts, dtype=np.float32), np.array(begins, bool))
    return found._make(values.numpy().tolist() for values in found)


def counted(logits, labels):
    """Each entity's probability, and each tag's."""
    alone, entities, tags = softmax(logits, 1), Counter(), np.zeros_like(logits)
    words = range(len(logits))
    for row in itertools.product(range(len(labels)), repeat=len(logits)):
        if (named := [labels[tag] for tag in row]) == well_formed(named):
            weight = alone[words, row].prod()
            tags[words, row] += weight
            entities.update(dict.fromkeys(spans(named), weight))
    return {entity: weight / tags[0].sum() for entity, weight in entities.items()}, tags / tags[0].sum()


@pytest.mark.parametrize("types", ["a", "ab"])
@pytest.mark.parametrize("sharpness", [2, 5, 40])
def test_the_entities_are_those_with_a_probability_above_a_half(types, sharpness):
    rng, labels = np.random.default_rng(sharpness), tags_of_types(types)
    texts = [rng.normal(0, sharpness, (rng.integers(1, 6), len(labels))) for _ in range(40)]
    entities, marginals = {}, []
    for text in texts:
        of_entities, of_tags = counted(text, labels)
        before = len(marginals)
        entities |= {(kind, before + a, before + b): p for (kind, a, b), p in of_entities.items() if p > 0.5}
        marginals += list(of_tags)

    found = decoded(texts)
    places = [(types[k], a, b + 1) for k, a, b in zip(found.types, found.first, found.last, strict=True)]
    assert len(entities) > 10
    assert dict(zip(places, found.probabilities, strict=True)) == pytest.approx(entities, abs=1e-4)
    tags = [labels[tag] for tag in found.tags]
    assert spans(tags) == places
    assert tags == well_formed(tags)
    wanted = [row[tag] for row, tag in zip(marginals, found.tags, strict=True)]
    assert found.confidences == pytest.approx(wanted, abs=1e-4)


def test_a_long_entity_in_a_long_text_is_found_whole():
    tags = [0] * 20_000 + [1] + [2] * 300 + [0] * 20_000
    found = decoded([np.eye(3)[tags] * 15])
    assert (found.first, found.last, found.tags) == ([20_000], [20_300], tags)


@pytest.mark.parametrize("shape", [(0, 3), (4, 1)], ids=["no words", "no types"])
def test_nothing_to_find(shape):
    found = decoded([np.zeros(shape)])
    assert (found.tags, found.confidences, found.first) == ([0] * shape[0], [1.0] * shape[0], [])
