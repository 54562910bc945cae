import functools
import itertools

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.data.documents import Entity
from charbert_tf.data.examples import Example
from charbert_tf.tasks.entity_pairs import ENTITIES_SPEC, PairEncoder
from charbert_tf.tasks.mentions import mentions_of
from charbert_tf.text.tokenizer import WordTokenizer

TYPES = ("ChemicalEntity", "GENE-Y")
PLAIN = {"one_pass": True, "entity_types": TYPES, "type_pairs": (TYPES, (TYPES[0], TYPES[0]))}


@functools.cache
def encoder(length, **options):
    head = HeadConfig("relations", ("a", "none"), length, **PLAIN | options)
    encode = PairEncoder(WordTokenizer(lower_case=True), head)
    return head, tf.function(
        encode.__call__, input_signature=[tf.TensorSpec([None], tf.string), ENTITIES_SPEC], autograph=False
    )


def encoded(text, entities, length=64, **options):
    """The words of each window, and the candidate pairs as indices into `entities`."""
    head, encode = encoder(length, **options)
    other = Example("", "x y", entities=(Entity(0, 1, TYPES[1]), Entity(2, 3, TYPES[1])))  # which has no pair
    mentions = mentions_of([other, Example("", text, entities=tuple(entities))], head, TYPES, False)
    windows, heads, tails = encode(mentions.texts, mentions.entities)
    pairs = [
        (mentions.sources[h].entity, mentions.sources[t].entity) for h, t in zip(heads, tails, strict=True)
    ]
    return [b" ".join(row[1:-1]).decode() for row in windows["tokens"].to_list()[1:]], pairs


def test_an_entity_becomes_its_type_even_if_it_cuts_a_word_or_overlaps_another():
    text = "😀 GABAergic dopamine receptor, Ca and Mg salts"
    entities = [
        Entity(2, 6, TYPES[0]),
        Entity(12, 29, TYPES[1]),
        Entity(12, 20, TYPES[0]),
        Entity(31, 46, TYPES[0], fragments=((31, 33), (41, 46))),
        Entity(38, 40, "Species"),
    ]
    assert encoded(text, entities)[0] == ["😀 chemical ergic gene chemical , chemical and mg salts"]
    assert encoded(text, entities, keep_entity_names=True)[0] == [
        "😀 chemical gabaergic gene chemical dopamine receptor , chemical ca and mg salts"
    ]


@pytest.mark.parametrize("symmetric", [False, True])
@given(st.lists(st.sampled_from([*TYPES, None]), min_size=2, max_size=30), st.randoms(use_true_random=False))
def test_the_candidates_are_the_pairs_of_related_types_that_share_a_window(symmetric, types, rng):
    entities = [Entity(2 * at, 2 * at + 1, type_) for at, type_ in enumerate(types) if type_]
    rng.shuffle(entities)
    windows, pairs = encoded("a " * len(types), entities, length=10, symmetric=symmetric)
    assert all(len(window.split()) <= 8 for window in windows)
    related = [
        (head, tail)
        for head, tail in itertools.permutations(range(len(entities)), 2)
        if entities[head].type == TYPES[0]
        and not (symmetric and entities[tail].type == TYPES[0] and head > tail)
    ]
    words_apart = {pair: abs(entities[pair[0]].start - entities[pair[1]].start) // 2 for pair in related}
    near, reachable = ({pair for pair, apart in words_apart.items() if apart <= most} for most in (4, 7))
    assert near <= set(pairs) <= reachable


def test_pairs_grow_with_the_length_of_a_list_and_not_with_its_square():
    counts = [
        len(
            encoded(
                "a " * n, [Entity(2 * at, 2 * at + 1, TYPES[0]) for at in range(n)], length=10, symmetric=True
            )[1]
        )
        for n in (100, 200)
    ]
    assert counts[1] < 2.1 * counts[0]


def test_a_composite_mention_is_paired_for_each_concept_and_a_concept_never_with_itself():
    entities = [Entity(0, 1, TYPES[0], ("C",)), Entity(2, 3, TYPES[1], ("G1", "G2")),
                Entity(4, 5, TYPES[0], ("C",)), Entity(6, 7, TYPES[1])]  # fmt: skip
    windows, pairs = encoded("a b c d", entities, symmetric=True, concept_level=True)
    assert windows == ["chemical gene gene chemical gene"]
    assert sorted(pairs) == [(0, 1), (0, 1), (2, 1), (2, 1)]
