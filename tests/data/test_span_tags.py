from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities
from tokenizers import normalizers, pre_tokenizers

from charbert_tf.data.documents import Document, Entity
from charbert_tf.data.span_tags import CROSSING, CUTTING, DISCONTINUOUS, OVERLAPPING, tag_document, word_spans
from charbert_tf.data.tag_schemes import to_iob2

PARTS = ["Azol", "é", "β2", "药", "😀", "-", "+", "“", ". ", ". The ", " ", " ", " ", "\r\n", "\xa0"]
TEXTS = st.lists(st.sampled_from(PARTS), min_size=4, max_size=25).map("".join)


@st.composite
def documents(draw):
    text = draw(TEXTS.filter(str.strip))
    edges = st.sampled_from([edge for span in word_spans(text) for edge in span]) | st.integers(0, len(text))
    entities = set()
    for cuts in draw(st.lists(st.sets(edges, min_size=2, max_size=4).map(sorted), max_size=6)):
        pieces = tuple(zip(cuts[::2], cuts[1::2], strict=False))
        if all(text[a:b] == text[a:b].strip() for a, b in pieces) and (
            len(cuts) < 4 or text[cuts[1] : cuts[2]].strip()
        ):
            entities.add(
                Entity(
                    cuts[0], pieces[-1][1], draw(st.sampled_from("XY")), None, pieces if pieces[1:] else None
                )
            )
    return Document("d", text, tuple(sorted(entities, key=repr)))


def tagged_spans(document, sentences):
    """Decodes the tags with seqeval."""
    spans = iter(word_spans(document.text))
    for sentence in sentences:
        own = [next(spans) for _ in sentence.words]
        assert [document.text[a:b] for a, b in own] == list(sentence.words)
        yield from (Entity(own[a][0], own[b][1], kind) for kind, a, b in get_entities(list(sentence.tags)))


@given(TEXTS)
def test_words_are_those_of_berts_tokenizer(text):
    spaced = normalizers.BertNormalizer(lowercase=False, strip_accents=False).normalize_str(text)
    expected = [word for word, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(spaced)]
    assert [text[a:b] for a, b in word_spans(text)] == expected


@given(documents())
def test_in_scoring_each_entity_is_either_tagged_exactly_or_missed(document):
    tagged = tag_document(document, approximate=False)
    found = [*tagged_spans(document, tagged.sentences), *(entity for entity, _ in tagged.inexact)]
    assert sorted(found, key=repr) == list(document.entities)


@given(documents())
def test_in_scoring_the_entities_do_not_change_the_words_or_sentences(document):
    with_gold, without = (
        tag_document(one, False).sentences for one in (document, replace(document, entities=()))
    )
    assert [sentence.words for sentence in with_gold] == [sentence.words for sentence in without]


@given(documents())
def test_in_training_tags_are_valid_and_each_mention_touches_an_entity(document):
    tagged = tag_document(document, approximate=True)
    assert all(to_iob2(sentence.tags) == sentence.tags for sentence in tagged.sentences)
    found = list(tagged_spans(document, tagged.sentences))
    assert set(document.entities) - {entity for entity, _ in tagged.inexact} <= set(found)
    for one in found:
        assert any(e.type == one.type and e.start < one.end and one.start < e.end for e in document.entities)


@pytest.mark.parametrize(
    ("entities", "cause", "scored", "trained"),
    [
        ([Entity(0, 17, "X", fragments=((0, 3), (12, 17)))], DISCONTINUOUS, "OOOOO OO", "BIIIO OO"),
        (
            [Entity(0, 17, "X", fragments=((0, 3), (12, 17))), Entity(7, 17, "X")],
            DISCONTINUOUS,
            "OOBIO OO",
            "BOBIO OO",
        ),
        ([Entity(7, 17, "X", fragments=((7, 11), (12, 17)))], None, "OOBIO OO", "OOBIO OO"),
        ([Entity(12, 16, "X")], CUTTING, "OOOOO OO", "OOOBO OO"),
        ([Entity(12, 23, "X")], CROSSING, "OOOOO OO", "OOOBIIO"),
        ([Entity(7, 11, "X"), Entity(7, 17, "X")], OVERLAPPING, "OOBIO OO", "OOBIO OO"),
    ],
)
def test_each_cause(entities, cause, scored, trained):
    document = Document("d", "Red or blue salts. Help.", tuple(entities))
    for approximate, expected in ((False, scored), (True, trained)):
        sentences = tag_document(document, approximate).sentences
        assert " ".join("".join(tag[0] for tag in sentence.tags) for sentence in sentences) == expected
    assert [why for _, why in tag_document(document, False).inexact] == ([cause] if cause else [])


def test_a_corpus_own_sentences_are_kept():
    document = Document("d", "One. Two three", sentences=((0, 8), (9, 14)))
    assert [sentence.text for sentence in tag_document(document, False).sentences] == ["One . Two", "three"]
