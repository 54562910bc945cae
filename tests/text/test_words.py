import gzip
import itertools
import json
import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.text.characters import character_ids, spell, unspell
from charbert_tf.text.tokenizer import WordPieceTokenizer, WordTokenizer
from charbert_tf.text.words import excerpts

TEXTS = st.text(st.sampled_from("aZ9 \t\n\0.-µßİé\u0301\u200d\u00a0\ufeff肺👍≠[]"), max_size=30)


def decoded(rows):
    return [[word.decode() for word in row] for row in rows.to_list()]


def plain_python_words(text):
    """BERT's uncased rules, stated a character at a time."""
    kept = (c for c in text if c in "\t\n\r" or not (unicodedata.category(c)[0] == "C" or c == "\ufffd"))
    bare = (c for c in unicodedata.normalize("NFD", "".join(kept).lower()) if unicodedata.category(c) != "Mn")

    def stands_alone(c):
        return (
            unicodedata.category(c)[0] == "P"
            or (c.isascii() and not c.isalnum())
            or "\u4e00" <= c <= "\u9fff"
        )

    return "".join(f" {c} " if stands_alone(c) else c for c in bare).split()


@pytest.mark.parametrize("casing", ["uncased", "cased"])
def test_words_equal_the_reference(reference, casing):
    cases = reference("tokens")["texts"]
    words = WordTokenizer(casing == "uncased")(tf.constant([case["text"] for case in cases]))
    assert decoded(words) == [case[casing] for case in cases]


def test_character_ids_equal_the_reference(reference):
    cases = reference("tokens")["words"]
    ids = character_ids(tf.constant([case["word"] for case in cases]))
    assert ids.numpy().tolist() == [case["character_ids"] for case in cases]


def test_real_abstracts_are_split_as_plain_python_splits_them(shared_data):
    with gzip.open(shared_data / "corpus" / "biomedical.jsonl.gz") as lines:
        texts = [json.loads(line)["text"] for line in itertools.islice(lines, 300)]
    assert decoded(WordTokenizer(True)(tf.constant(texts))) == list(map(plain_python_words, texts))


@given(st.lists(TEXTS, min_size=1, max_size=3))
def test_offsets_point_at_each_word(texts):
    tokens = WordTokenizer(True).words_with_offsets(tf.constant(texts))
    assert decoded(tokens.text) == list(map(plain_python_words, texts))
    rows, starts, ends = tokens.text.value_rowids(), tokens.starts.values, tokens.ends.values
    spans = [
        texts[row][start:end]
        for row, start, end in zip(rows.numpy(), starts.numpy(), ends.numpy(), strict=True)
    ]
    assert list(map(plain_python_words, spans)) == [[word] for row in decoded(tokens.text) for word in row]
    assert [span.decode() for span in excerpts(tf.constant(texts), rows, starts, ends).numpy()] == spans


@given(st.lists(TEXTS, max_size=5))
def test_every_given_word_holds_at_least_one_of_ours(given_words):
    given_rows = tf.RaggedTensor.from_row_lengths(tf.constant(given_words, tf.string), [len(given_words)])
    _, within = WordTokenizer(True).words_within(given_rows)
    assert decoded(within) == [plain_python_words(word) or ["[UNK]"] for word in given_words]


def test_bytes_that_are_not_utf8_are_dropped_and_the_rest_is_read():
    assert decoded(WordTokenizer(True)(tf.constant([b"a\xffb c"]))) == [["ab", "c"]]


def test_a_spelling_gives_its_word_back():
    words = ["[CLS]", "naïve", "[MASK]", "肺", "x" * 48]
    assert [word.decode() for word in unspell(spell(tf.constant(words))).numpy()] == words


def test_wordpieces_are_the_longest_that_match():
    tokenizer = WordPieceTokenizer(True, ["[UNK]", "[MASK]", "war", "w", "##far", "##f", "##in", "."])
    assert decoded(tokenizer(tf.constant(["Warfarin [MASK] warx.", ""]))) == [
        ["war", "##far", "##in", "[MASK]", "[UNK]", "."],
        [],
    ]
