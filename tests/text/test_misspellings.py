import random
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.text.misspellings import misspell


def kind_of_slip(word, slip):
    def less_one(text):
        return {text[:at] + text[at + 1 :] for at in range(len(text))}

    if len(slip) != len(word):
        return "remove" if slip in less_one(word) else "add" if word in less_one(slip) else None
    changed = [at for at in range(len(word)) if word[at] != slip[at]]
    is_swap = (
        len(changed) == 2 and word[changed[0] : changed[0] + 2] == slip[changed[0] : changed[0] + 2][::-1]
    )
    return "replace" if len(changed) == 1 else "swap" if is_swap else None


@given(st.text("abé肺", min_size=1, max_size=8), st.integers(0, 1000))
def test_a_slip_is_one_edit_and_leaves_a_word(word, seed):
    slip = misspell(word, random.Random(seed))
    assert slip
    assert kind_of_slip(word, slip)


def test_the_four_kinds_come_about_equally():
    rng = random.Random(0)
    kinds = Counter(kind_of_slip("hydrocortisone", misspell("hydrocortisone", rng)) for _ in range(2000))
    assert len(kinds) == 4
    assert min(kinds.values()) > 420
