"""Corpora in archives, and the limits on archives, XML and tables."""

import csv
import gzip
import io
import tarfile
import zipfile
from collections import Counter
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from charbert_tf.errors import InputError
from charbert_tf.io import xml_files
from charbert_tf.io.tables import stream_table
from tests.data_prep.reading import paragraphs, pieces, pubmed

PAGE = "0000001-" + "0a" * 16 + ".txt"


def tar(files, compression=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def test_openwebtext_is_one_document_per_file_however_it_is_packed(write):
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


def test_an_archive_member_is_never_written_to_disk(write, tmp_path):
    path = write(tar({"../../out.txt": b"One.", f"{tmp_path}/absolute.txt": b"Two."}), "a/b/corpus.tar")
    assert paragraphs(path) == [["One."], ["Two."]]
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]


def test_archives_past_a_limit_are_refused_before_they_are_unpacked(write):
    vast = tarfile.TarInfo("vast.txt")
    vast.size = 10**12
    with pytest.raises(InputError, match=r"a\.tar: unpacks to more than the limit"):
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
def test_any_text_round_trips_through_xml_at_any_buffer_size(texts, size):
    lines = ["<set>", *(f"<a>{escape(text)}</a><b>other</b>" for text in texts), "</set>"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xml_files, "_BLOCK_CHARACTERS", size)
        assert [record.text for record in xml_files.read_records(enumerate(lines, 1), "", ["a"])] == texts


@given(
    st.lists(st.lists(PRINTABLE.filter(str.strip), min_size=1, max_size=3), max_size=5), st.sampled_from(",;")
)
def test_any_notes_round_trip_through_a_csv_file(notes, separator):
    texts = ["\n".join(lines).strip() for lines in notes]
    csv.writer(file := io.StringIO(), delimiter=separator).writerows([("id", "TEXT"), *enumerate(texts)])
    _, rows = stream_table(enumerate(file.getvalue().splitlines(), 1), "", ["text"], 1)
    assert [row.cells[1] for row in rows] == texts
