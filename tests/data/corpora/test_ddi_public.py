"""The real corpus, against its published counts and BLUE's tables."""

import hashlib
import zipfile
from collections import Counter

import pytest

from charbert_tf.data.corpora import ddi
from charbert_tf.data.split_files import DataFiles


@pytest.fixture(scope="module")
def archive(shared_data):
    return shared_data / "ddi" / "DDICorpus-2013.zip"


@pytest.fixture(scope="module")
def corpus(public):
    return public(ddi.read, "ddi")


def label_counts(examples):
    counts = Counter(example.label for example in examples)
    return [counts[f"DDI-{kind}"] for kind in ("advise", "effect", "int", "mechanism", "false")]


def blue_rows(path):
    return [tuple(line.split("\t")) for line in path.read_text(encoding="utf-8").splitlines()]


def documents(examples):
    return {example.id.rsplit(".", 2)[0] for example in examples}


def test_the_download_is_pinned_to_this_file(archive):
    data = archive.read_bytes()
    assert (hashlib.sha256(data).hexdigest(), len(data)) == (ddi.CORPUS_SHA256, ddi.CORPUS_BYTES)


def test_counts_are_the_published_ones(corpus):
    assert (len(corpus.train + corpus.dev), len(corpus.test)) == (27_792, 5_716)
    assert label_counts(corpus.train + corpus.dev) == [826, 1687, 188 + 1, 1319, 23_771]  # one is untyped
    assert label_counts(corpus.test) == [221, 360, 96, 302, 4737]


def test_the_unpacked_corpus_equals_the_zip(archive, corpus, tmp_path):
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(tmp_path)
    assert ddi.read(DataFiles(data_dir=str(tmp_path))) == corpus


def test_the_untyped_pair_is_int(corpus):
    labels = {example.id: example.label for example in corpus.train + corpus.dev}
    assert labels["DDI-DrugBank.d236.s29.p0"] == "DDI-int"


def test_overlapping_mentions_get_one_marker_and_all_others_two(corpus):
    for examples, overlaps in [(corpus.train + corpus.dev, 47), (corpus.test, 7)]:
        markers = Counter((e.text.count("@DRUG$"), e.text.count("@DRUG-DRUG$")) for e in examples)
        assert markers == {(2, 0): len(examples) - overlaps, (0, 1): overlaps}


def test_no_text_holds_a_line_break(corpus):
    assert not [e.id for e in corpus.train + corpus.dev + corpus.test if "\r" in e.text or "\n" in e.text]


def test_test_pairs_are_blues_without_its_drugner_document(corpus, shared_data):
    blue = blue_rows(shared_data / "ddi_blue" / "test.tsv")
    official = [(id_, text.strip(), label) for id_, text, label in blue if not id_.startswith("DrugDDI.")]
    assert len(blue) - len(official) == 45
    assert sorted((e.id, e.text, e.label) for e in corpus.test) == sorted(official)


def test_training_pairs_are_blues_up_to_spacing(corpus, shared_data):
    ours = {e.id: (e.text.split(), e.label) for e in corpus.train + corpus.dev}
    blue = blue_rows(shared_data / "ddi_blue" / "dev.tsv")
    assert [id_ for id_, text, label in blue if ours[id_] != (text.split(), label)] == []


def test_a_fifth_of_the_documents_is_held_out(corpus):
    dev = documents(corpus.dev)
    assert (len(documents(corpus.train) | dev), len(dev), len(corpus.dev)) == (624, 123, 3886)
    training_texts = {e.text for e in corpus.train if documents([e]).isdisjoint(dev)}
    assert {e.text for e in corpus.train}.isdisjoint(e.text for e in corpus.dev)
    assert all(e.text in training_texts for e in corpus.train if documents([e]) <= dev)


def test_blues_headerless_tables_are_read_whole(shared_data):
    splits = ddi.read(DataFiles(data_dir=str(shared_data / "ddi_blue")))
    assert label_counts(splits.dev) == [193, 396, 42, 373, 6240]
    assert label_counts(splits.test) == [221, 360, 96, 302, 4782]
