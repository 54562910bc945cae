"""The corpus reader, on an invented corpus with the real one's layout and special cases."""

import gzip
import shutil
from pathlib import Path

import pytest

from charbert_tf.data.corpora import ddi
from charbert_tf.data.examples import Example
from charbert_tf.data.split_files import DataFiles
from charbert_tf.errors import InputError
from charbert_tf.io import archives as members

DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<document id="DOC">
  <sentence id="DOC.s0" text="Azol &amp; béta&#xd;&#xa;raise Cyl.&#xd;&#xa;">
    <entity id="a" charOffset="0-3" text="Azol"/>
    <entity id="b" charOffset="7-10" text="béta"/>
    <entity id="c" charOffset="19-21" text="Cyl"/>
    <pair id="DOC.s0.p0" e1="a" e2="b" ddi="false"/>
    <pair id="DOC.s0.p1" e1="c" e2="a" ddi="true" type="mechanism"/>
    <pair id="DOC.s0.p2" e1="b" e2="c" ddi="true"/>
  </sentence>
  <sentence id="DOC.s1" text=""/>
  <sentence id="DOC.s2" text="Shun red or blue salts with Cyl.">
    <entity id="d" charOffset="5-7;17-21" text="red salts"/>
    <entity id="e" charOffset="12-21" text="blue salts"/>
    <entity id="f" charOffset="28-30" text="Cyl"/>
    <pair id="DOC.s2.p0" e1="d" e2="e" ddi="false"/>
    <pair id="DOC.s2.p1" e1="d" e2="f" ddi="true" type="advise"/>
  </sentence>
</document>
"""
TEST_FILE = Path("Test/Test for DDI Extraction task/DrugBank/a drug.xml")
TEST_PAIRS = [
    Example("t.s0.p0", "@DRUG$ & @DRUG$  raise Cyl.", "DDI-false"),
    Example("t.s0.p1", "@DRUG$ & béta  raise @DRUG$.", "DDI-mechanism"),
    Example("t.s0.p2", "Azol & @DRUG$  raise @DRUG$.", "DDI-int"),
    Example("t.s2.p0", "Shun @DRUG-DRUG$ with Cyl.", "DDI-false"),
    Example("t.s2.p1", "Shun @DRUG$ with @DRUG$.", "DDI-advise"),
]


def write(path, name, text=DOCUMENT, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.replace("DOC.", f"{name}.").encode(encoding))


def read(path):
    return ddi.read(DataFiles(data_dir=str(path)), ddi.RELATIONS.labels)


def zipped(folder):
    return Path(shutil.make_archive(folder.parent / "packed" / "corpus", "zip", folder.parent, folder.name))


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "DDICorpus"
    for number in range(5):
        unlike_the_others = DOCUMENT.replace("raise", f"rais{number}").replace("Shun", f"Shu{number}")
        write(root / "Train" / "MedLine" / f"{number}.xml", f"d{number}", unlike_the_others)
    write(root / TEST_FILE, "t")
    write(root / "Test" / "Test for DrugNER task" / "MedLine" / "n.xml", "n")
    for litter in (".DS_Store", "Train/._0.xml", "__MACOSX/Train/0.xml"):
        write(root / litter, "", "\0\0\0\1")
    return root


def test_each_special_case_is_read_and_omissions_are_logged(root, caplog):
    caplog.set_level("INFO")
    write(root / "notes.xml", "stray")
    splits = read(root)
    assert (len(splits.train), len(splits.dev), splits.test) == (20, 5, TEST_PAIRS)
    assert "Pair t.s0.p2 is an interaction with no type" in caplog.text
    assert "DrugNER task left out: 1" in caplog.text
    assert "outside Train and Test left out: 1, first notes.xml" in caplog.text


def test_the_zip_and_the_folders_around_it_agree(root):
    expected = read(root)
    archive = zipped(root)
    assert read(archive) == read(archive.parent) == read(root.parent) == expected
    assert read(shutil.make_archive(root.parent / "tarred", "gztar", root)) == expected


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_a_folder_inside_the_corpus_keeps_its_split(root, depth):
    splits = read(root / TEST_FILE.parents[depth])
    assert (splits.train, splits.dev, splits.test) == ([], [], TEST_PAIRS)


def test_linked_folders_and_compressed_documents_are_not_skipped(root, tmp_path):
    expected = read(root)
    (root / "Train").rename(tmp_path / "elsewhere")
    (root / "Train").symlink_to(tmp_path / "elsewhere")
    (root / f"{TEST_FILE}.gz").write_bytes(gzip.compress((root / TEST_FILE).read_bytes()))
    (root / TEST_FILE).unlink()
    assert read(root) == expected


def test_a_dev_folder_replaces_the_hold_out(root):
    write(root / "Dev" / "v.xml", "v")
    splits = read(root)
    assert (len(splits.train), {example.id[0] for example in splits.dev}) == (25, {"v"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_document_saved_on_windows(root, encoding):
    write(root / TEST_FILE, "t", DOCUMENT.replace("\n", "\r\n"), encoding)
    assert read(root).test == TEST_PAIRS


def test_only_test_pairs_may_be_unlabelled(root):
    bare = DOCUMENT.replace(" ddi=", " other=")
    write(root / TEST_FILE, "t", bare)
    assert [example.label for example in read(root).test] == [None] * 5
    write(root / "Train" / "bare.xml", "b", bare)
    with pytest.raises(InputError, match=r"bare.xml, line 7: <pair> has no ddi attribute"):
        read(root)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0-3", "1-4", ", line 4: charOffset '1-4' points at 'zol '"),
        ("0-3", "0-99", ", line 4: charOffset '0-99' is not a span"),
        ('e2="b"', 'e2="f"', ", line 7: e2='f' is no earlier entity"),
        ('ddi="false"', 'ddi="maybe"', ", line 7: ddi='maybe'"),
        ("mechanism", "synergy", ", line 8: unknown type 'synergy'"),
        ("&amp;", "&", ", line 3: broken XML"),
        ("</document>", "", ", line 19: broken XML"),
        ("document", "article", ", line 2: starts with <article>"),
        ("<document", '<!DOCTYPE d [<!ENTITY x "y">]><document', ", line 2: XML entities"),
        ("DOC.s0.p0", "d0.s0.p0", ".*also in"),
        (' ddi="false"', "", ": pair t.s0.p0 has no ddi attribute"),
    ],
)
def test_a_bad_document_gets_a_clear_error(root, old, new, message):
    write(root / TEST_FILE, "t", DOCUMENT.replace(old, new))
    with pytest.raises(InputError, match=rf"\.xml{message}") as error:
        read(root)
    assert "a drug.xml" in str(error.value)


def test_an_archive_beside_the_unpacked_corpus_is_not_opened(root):
    expected = read(root)
    (root / "backup.zip").write_bytes(b"PK\x03\x04 cut off")
    assert read(root) == expected


def test_a_cut_off_zip_is_refused(root):
    archive = zipped(root)
    archive.write_bytes(archive.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"corpus.zip: not a readable archive"):
        read(archive)


def test_a_zip_over_the_limit_is_refused(root, monkeypatch):
    monkeypatch.setattr(members, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit of 1,000 bytes"):
        read(zipped(root))


@pytest.mark.parametrize("name", ["empty", TEST_FILE])
def test_a_wrong_path_says_what_to_pass(root, name):
    (root / "empty").mkdir()
    with pytest.raises(InputError, match=r"found no DDI data.*pass --data_dir with"):
        read(root / name)


def test_a_flagged_table_replaces_a_split_of_the_corpus(root):
    (root / "mine.tsv").write_text("x1\t@DRUG$ or @DRUG$\tint\n")
    splits = ddi.read(DataFiles(data_dir=str(root), test_file="mine.tsv"))
    assert (len(splits.train), splits.test) == (20, [Example("x1", "@DRUG$ or @DRUG$", "DDI-int")])
    assert splits.labels == ddi.RELATIONS.labels


def test_an_empty_data_dir_is_not_the_current_folder(root, monkeypatch):
    monkeypatch.chdir(root)
    with pytest.raises(InputError, match="--data_dir is empty"):
        read("")
