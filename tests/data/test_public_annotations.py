"""The real annotated files, against their published counts and against one another."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from charbert_tf.data.annotated_files import read_annotated
from charbert_tf.data.corpora import ddi
from charbert_tf.data.readers import read_ner
from charbert_tf.data.split_files import DataFiles


@pytest.fixture
def read(shared_data):
    return lambda name: read_annotated(DataFiles(data_dir=str(shared_data / "annotated" / name)))


def counts(found):
    documents = found.documents
    return len(documents), sum(len(d.entities) for d in documents), sum(len(d.relations) for d in documents)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("biored/Train.PubTator.gz", (400, 13_351, 4178)),
        ("biored/Dev.BioC.JSON.gz", (100, 3533, 1162)),
        ("tools/prodigy_relations.jsonl.gz", (149, 466, 267 - 4)),  # four are given twice
        ("tools/doccano_entities.jsonl", (454, 444, 0)),
        ("tools/doccano_relations.jsonl", (1, 4, 3)),
        ("tools/label_studio.json.gz", (9, 796, 73)),
    ],
)
def test_counts(read, caplog, name, expected):
    assert counts(read(name)["train"]) == expected
    assert "offsets of entity" not in caplog.text and "converted" not in caplog.text


def test_bioreds_three_formats_agree(read):
    found = [read(f"biored/Test.{kind}.gz")["train"] for kind in ("PubTator", "BioC.XML", "BioC.JSON")]
    one, two, three = ([replace(document, place="") for document in own.documents] for own in found)
    assert (counts(found[0]), one) == ((100, 3535, 1163), two)
    assert one == three


def test_ncbi_disease_has_as_many_mentions_as_its_conll_version(shared_data, caplog):
    splits = read_ner(DataFiles(data_dir=str(shared_data / "annotated" / "ncbi_disease")))
    parts = splits.train, splits.dev, splits.test
    assert [sum(tag[0] == "B" for e in part for tag in e.tags) for part in parts] == [5134, 787, 960]
    assert caplog.text.count("the offsets of entity") == 1


def test_the_brat_release_of_ddi_agrees_with_the_xml(read, shared_data, caplog):
    brat, xml = read("ddi_brat"), ddi.read_corpus(shared_data / "ddi")
    assert [counts(brat["train"]), counts(brat["test"])] == [(714, 14_765, 4021), (303, 3726, 979)]
    assert (
        sum(bool(e.fragments) for found in brat.values() for d in found.documents for e in d.entities) == 49
    )
    assert caplog.text.count("the offsets of entity") == 5

    def content(document):
        # The two differ in the whitespace between sentences, so offsets count the other characters.
        ends = [(len("".join(document.text[: e.start].split())), e.type.lower()) for e in document.entities]
        relations = [
            (ends[r.head], ends[r.tail], ddi.RELATIONS.find_label(r.label)) for r in document.relations
        ]
        return Counter(ends), Counter(relation for relation in relations if relation[2] != "DDI-false")

    for split in ("train", "test"):
        by_name = {document.id: document for document in brat[split].documents}
        assert [
            d.id for d in xml[split].documents if content(d) != content(by_name[Path(d.place).stem])
        ] == []
