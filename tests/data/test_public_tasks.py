"""The real files of every task but DDI, against their published counts."""

import pytest

from charbert_tf.data.corpora import chemprot, mednli
from charbert_tf.data.readers import read_classification, read_ner, read_regression, read_squad
from charbert_tf.data.split_files import DataFiles


@pytest.fixture
def read(shared_data):
    return lambda reader, name, labels=None: reader(DataFiles(data_dir=str(shared_data / name)), labels)


def parts(splits):
    return [splits.train, splits.dev, splits.test]


@pytest.mark.parametrize(
    ("reader", "name", "sizes", "labels"),
    [
        (
            read_classification,
            "similarity/sick",
            [4500, 500, 4927],
            ("CONTRADICTION", "ENTAILMENT", "NEUTRAL"),
        ),
        (read_regression, "similarity/sick", [4500, 500, 4927], ()),
        (read_regression, "similarity/biosses_blue", [70, 16, 14], ()),
        (mednli.read, "nli", [4500, 500, 4927], mednli.LABELS),
    ],
)
def test_pairs(read, reader, name, sizes, labels):
    splits = read(reader, name)
    assert (list(map(len, parts(splits))), splits.labels) == (sizes, labels)
    assert all(example.is_labelled and example.text_pair for part in parts(splits) for example in part)


def test_ncbi_disease(read):
    splits = read(read_ner, "ncbi_disease")
    counts = [(len(part), sum(example.tags.count("B-Disease") for example in part)) for part in parts(splits)]
    assert counts == [(5424, 5134), (923, 787), (940, 960)]


def test_chemprot_accounts_for_every_gold_relation_and_masks_as_blue_does(read, public):
    ours, blue = (
        public(chemprot.read, "chemprot"),
        read(chemprot.read, "chemprot_blue", chemprot.RELATIONS.labels).dev,
    )
    positives = [sum(example.label != "false" for example in part) for part in parts(ours)]
    missed = [len(ours.missed[split]) for split in ("train", "dev", "test")]
    assert list(map(sum, zip(positives, missed, strict=True))) == [4157, 2416, 3458]
    assert max(missed) < 30
    assert (len(blue), sum(example.label == "false" for example in blue)) == (11_820, 9404)
    # The others differ in where sentences end, and in BLUE's spelling of Greek letters.
    assert len(set(ours.dev) & set(blue)) > 9500


@pytest.mark.parametrize(
    ("name", "questions", "unanswerable"),
    [("xquad.en.json", 1190, 0), ("squad2_dev_half.json", 6078, 3168), ("200423_covidQA.json", 1380, 0)],
)
def test_questions(read, caplog, name, questions, unanswerable):
    splits = read(read_squad, f"qa/{name}")
    examples = splits.train + splits.dev
    assert (len(examples), sum(example.answers == () for example in examples)) == (questions, unanswerable)
    assert all(e.text_pair[a.start : a.start + len(a.text)] == a.text for e in examples for a in e.answers)
    assert {e.text_pair for e in splits.train}.isdisjoint(e.text_pair for e in splits.dev)
    assert ("234 repaired, and 0 not found" in caplog.text) == ("covid" in name)
