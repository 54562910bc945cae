"""The paper's corpora, as they are downloaded."""

import bz2
import csv
import gzip
import io
import re
import tarfile
import zipfile
from collections import Counter
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.errors import InputError
from charbert_tf.io import xml_files
from charbert_tf.io.tables import stream_table
from data_prep.corpus_files import find_files
from data_prep.formats.wikipedia import prose_of
from data_prep.placeholders import replace_placeholders
from tests.data_prep.reading import paragraphs, pieces

PAGE = "0000001-" + "0a" * 16 + ".txt"


def tar(files, compression=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def test_a_file_that_holds_nothing_of_the_format_is_named(write, caplog):
    path = write("<mediawiki></mediawiki>", "dump.xml")
    assert not pieces(path, input_format="pubmed")
    assert f"{path} holds no document as --input_format=pubmed" in caplog.text


def pubmed(abstract, prologue=""):
    record = f"<ArticleTitle>T</ArticleTitle><Abstract><AbstractText>{abstract}</AbstractText></Abstract>"
    return f"{prologue}<PubmedArticleSet>\n<PubmedArticle>{record}</PubmedArticle>\n</PubmedArticleSet>"


@pytest.fixture
def sample(shared_data):
    return lambda name: find_files([str(shared_data / "corpus" / "formats" / name)])


def test_real_pubmed_records_give_what_elementtree_finds(sample):
    expected, skipped = [], Counter()
    for record in (r for path in sample("pubmed") for r in ElementTree.parse(path).iter("PubmedArticle")):
        if abstract := record.findall(".//Abstract/AbstractText"):
            parts = [record.find(".//ArticleTitle"), *abstract]
            expected.append([" ".join("".join(part.itertext()).split()) for part in parts])
    assert paragraphs(*sample("pubmed"), skipped=skipped) == expected
    assert len(expected) + skipped["articles without an abstract"] == 6


def test_real_pmc_articles_give_their_abstracts_or_their_prose(sample):
    abstracts, whole = paragraphs(*sample("pmc")), paragraphs(*sample("pmc"), full_text=True)
    for path, short, long in zip(sample("pmc"), abstracts, whole, strict=True):
        article = ElementTree.parse(path)
        assert short[1:] == [
            " ".join("".join(p.itertext()).split()) for p in article.iterfind(".//abstract//p")
        ]
        assert long[: len(short)] == short
        assert len(long) == len(short) + len(article.findall("body/p") + article.findall("body//sec/p"))
        assert not re.search(r"\[[\d,– -]*\]\.|\0", " ".join(long))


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


def test_openwebtext_is_a_document_a_file_however_it_is_packed(write):
    page = b'{"not": json} at all.\n\nA second paragraph.'
    inner = tar({PAGE: page, "._" + PAGE: b"\0\5"}, "xz")
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr(PAGE, page)
    forms = {
        PAGE: page,
        "urlsf_subset00-1_data.xz": inner,
        "openwebtext.tar.xz": tar({"openwebtext/urlsf_subset00-1_data.xz": inner}, "xz"),
        "pages.zip": zipped.getvalue(),
    }
    for name, content in forms.items():
        assert paragraphs(write(content, name)) == [page.decode().split("\n\n")], name


def test_a_member_never_lands_anywhere(write, tmp_path):
    path = write(tar({"../../out.txt": b"One.", f"{tmp_path}/absolute.txt": b"Two."}), "a/b/corpus.tar")
    assert paragraphs(path) == [["One."], ["Two."]]
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_archives_past_a_limit_are_refused_before_they_are_unpacked(write):
    vast = tarfile.TarInfo("vast.txt")
    vast.size = 10**12
    with pytest.raises(InputError, match=r"a\.tar: unpacks to more than its limit"):
        pieces(write(vast.tobuf(), "a.tar"))
    with pytest.raises(InputError, match="nested more than 2 deep"):
        pieces(write(tar({"b": tar({"c": tar({"d": b"Text."})})}), "a.tar"))


@pytest.mark.parametrize("length", [100, 515, 1024, 1100, 1540])
def test_a_tar_cut_anywhere_is_noticed(write, length):
    with pytest.raises(InputError, match=r"a\.tar.*cut off"):
        pieces(write(tar({"1.txt": b"First one.", "2.txt": b"Second one."})[:length], "a.tar"))


def test_a_broken_file_stops_the_run_or_is_named_and_counted(write, caplog):
    files = {
        "1.xml": pubmed("One.").encode(),
        "2.xml": b"<article>\n<p>",
        "3.png": b"\x89PNG",
        "4.txt": b"Four.",
    }
    paths = [
        write(tar(files, "gz"), "a.tar.gz"),
        write(gzip.compress(b"Text. " * 9)[:-9], "b"),
        write("Last.", "c"),
    ]
    with pytest.raises(InputError, match=r"a\.tar\.gz/2\.xml, line 2: broken XML.*--skip_broken_files"):
        pieces(*paths)
    skipped = Counter()
    assert paragraphs(*paths, skipped=skipped, skip_broken_files=True) == [
        ["T", "One."],
        ["Four."],
        ["Last."],
    ]
    assert skipped == {"broken files": 3}
    assert all(name in caplog.text for name in ("2.xml", "3.png", "/b:"))


def test_an_unclosed_doc_is_refused(write):
    with pytest.raises(InputError, match="line 4: this <doc> is never closed"):
        pieces(write('<doc id="1">\nA &amp; B.\n</doc>\n<doc id="2">\nCut o'))


def test_xml_neither_fetches_nor_expands(write):
    secret = write("SECRET", "secret.txt")
    dtd = write('<!ENTITY e "SECRET">', "outside.dtd")
    for declaration in (f'[<!ENTITY e SYSTEM "{secret}">]', '[<!ENTITY e "ha">]', f'SYSTEM "{dtd}"'):
        with pytest.raises(InputError, match="entities such as 'e' are not expanded"):
            pieces(write(pubmed("&e;", f"<!DOCTYPE PubmedArticleSet {declaration}>")))


def test_xml_past_a_limit_is_refused(write, monkeypatch):
    with pytest.raises(InputError, match="line 2: XML nested deeper than the limit of 200"):
        pieces(write(pubmed("<i>" * 5000)))
    monkeypatch.setattr(xml_files, "MAX_RECORD_BYTES", 100_000)
    with pytest.raises(InputError, match="one record is longer than the limit"):
        pieces(write(pubmed("word " * 50_000)))


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("keep", "Mr. [**Known lastname 12**] came to [**Hospital1 18**] on [**2151-7-16**] with ___ today."),
        ("remove", "Mr. came to on with today."),
        ("word", "Mr. name came to hospital on date with unknown today."),
    ],
)
def test_mimic_notes(write, how, expected):
    note = (
        "Mr. [**Known lastname 12**] came to [**Hospital1\n18**] on [**2151-7-16**]\nwith ___ today.\n\nPlan:"
    )
    table = f'"ROW_ID","ISERROR","TEXT"\n1,,"{note}"\n2,1,"Wrong."\n3,,""\n'
    skipped = Counter()
    found = paragraphs(
        write(gzip.compress(table.encode()), "NOTEEVENTS.csv.gz"), skipped=skipped, placeholders=how
    )
    assert found == [[expected, "Plan:"]]
    assert skipped == Counter(
        {"notes marked ISERROR": 1, "rows with empty text": 1, "placeholders": 4 * (how != "keep")}
    )


def test_tables_and_xml_are_read_no_further_than_needed():
    def endless(first, line):
        yield 1, first
        for number in range(2, 100_000):
            yield number, line
        raise AssertionError("it was read to its end")

    for separator in ",\t":
        _, rows = stream_table(endless(f"id{separator}text", f'1{separator}"A"'), "", ["text"], 1)
        assert next(rows).cells == ("1", "A")
    assert next(xml_files.read_records(endless("<set>", "<a>A</a>"), "", ["a"])).text == "A"


PRINTABLE = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(" <>&\"',;"), min_size=1)


@given(st.lists(PRINTABLE, max_size=5), st.integers(1, 40))
def test_any_text_comes_back_from_xml_wherever_the_stream_is_cut(texts, size):
    lines = ["<set>", *(f"<a>{escape(text)}</a><b>other</b>" for text in texts), "</set>"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xml_files, "_CHARACTERS_AT_ONCE", size)
        assert [record.text for record in xml_files.read_records(enumerate(lines, 1), "", ["a"])] == texts


@given(
    st.lists(st.lists(PRINTABLE.filter(str.strip), min_size=1, max_size=3), max_size=5), st.sampled_from(",;")
)
def test_any_notes_come_back_from_the_csv_modules_file(notes, separator):
    texts = ["\n".join(lines).strip() for lines in notes]
    csv.writer(file := io.StringIO(), delimiter=separator).writerows([("id", "TEXT"), *enumerate(texts)])
    _, rows = stream_table(enumerate(file.getvalue().splitlines(), 1), "", ["text"], 1)
    assert [row.cells[1] for row in rows] == texts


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
def test_no_jumble_of_markup_harms_the_prose_before_it(jumble):
    assert prose_of("It is safe.\n\n" + jumble)[0] == "It is safe."
    assert replace_placeholders("Dr. [**Name**] is in. " + jumble, "word")[0].startswith("Dr. name is in.")
