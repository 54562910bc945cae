import bz2
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.errors import InputError
from data_prep.formats.wikipedia import prose_of
from data_prep.passages import replace_placeholders
from tests.data_prep.reading import paragraphs, pieces


def test_a_real_dump_gives_the_words_that_wikiextractor_gives(sample):
    skipped = Counter()
    dumped = pieces(*sample("mediawiki"), skipped=skipped)
    assert len(dumped) + skipped.total() == bz2.decompress(sample("mediawiki")[0].read_bytes()).count(
        b"<page>"
    )
    extracted = {document[0]: document for document in paragraphs(*sample("wikiextractor_doc"))}
    assert len(extracted) == 37
    ours, theirs = (" ".join(text) for text in (dumped[0].plain_passages(), extracted["Anarchism"]))
    assert ours[:150] == theirs.removeprefix("Anarchism ")[:150]
    assert len(ours) == pytest.approx(len(theirs), rel=0.25)  # they are of different years
    assert not re.search(r"[{}|=]|\[\[|''|</?ref|http", ours)


def test_wikitext_loses_its_markup_and_keeps_its_prose():
    text = (
        "{{Infobox|a={{b}}}}\n[[File:A.png|thumb|A [[caption]]]]\n"
        "'''Azol''' ({{IPA|a}}) is a [[drug]] for [[Fever (sign)|fever]]s.<ref name=a>{{cite}}</ref>"
        "<ref name=a/> It&nbsp;is [https://example.org <b>cheap</b>].<!-- hm -->\n"
        "== Uses ==\n* a list\n{|\n| cell\n|}\n"
        "See [[Azol: A Life]].\n[[Category:Drugs|Azol]]"
    )
    assert prose_of(text) == ["Azol is a drug for fevers. It is cheap.", "See Azol: A Life."]


def test_an_unclosed_doc_is_refused(write):
    with pytest.raises(InputError, match="line 4: this <doc> is never closed"):
        pieces(write('<doc id="1">\nA &amp; B.\n</doc>\n<doc id="2">\nCut o'))


MARKUP = [
    "[[",
    "]]",
    "{{",
    "}}",
    "{|",
    "|}",
    "<ref>",
    "</ref>",
    "''",
    "\n",
    "==",
    "&",
    "<b>",
    "|",
    "a",
    ":",
    "[**",
    "**]",
]


@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join))
def test_malformed_markup_does_not_affect_the_text_before_it(jumble):
    assert prose_of("It is safe.\n\n" + jumble)[0] == "It is safe."
    assert replace_placeholders("Dr. [**Name**] is in. " + jumble, "word")[0].startswith("Dr. name is in.")
