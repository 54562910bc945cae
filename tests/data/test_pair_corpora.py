"""DDI and ChemProt by sentence and by document, against the same corpora by pair."""

import zipfile

import pytest

from charbert_tf.data.corpora import chemprot, ddi
from charbert_tf.data.documents import Entity, Relation
from charbert_tf.data.examples import Example, fingerprint
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.data.split_files import DataFiles
from charbert_tf.errors import InputError

DDI = """<document id="t">
<sentence id="t.s0" text="No drugs."/>
<sentence id="t.s1" text="Shun red or blue salts with Cyl.">
  <entity id="d" charOffset="5-7;17-21" type="group"/>
  <entity id="f" charOffset="28-30" type="brand"/>
  <pair id="t.s1.p0" e1="f" e2="d" ddi="true" type="advise"/>
</sentence></document>"""
CHEMPROT = {
    "test_abstracts.tsv": "7\tAzol in rats\tAbc1 is blocked by zinc. So is Abc2.\n",
    "test_entities.tsv": "7\tT1\tCHEMICAL\t0\t4\tAzol\n7\tT2\tGENE-Y\t13\t17\tAbc1\n"
    "7\tT3\tCHEMICAL\t32\t36\tzinc\n",
    "test_gold_standard.tsv": "7\tCPR:3\tArg1:T1\tArg2:T2\n7\tCPR:4\tArg1:T3\tArg2:T2\n",
}


def flattened(corpus, sentences):
    return [pair for sentence in sentences for pair in corpus.RELATIONS.pair_examples(sentence)]


def test_a_ddi_document(folder):
    files, labels = folder({"Test/t.xml": DDI}), ddi.RELATIONS.labels
    entities = Entity(5, 22, "group", fragments=((5, 8), (17, 22))), Entity(28, 31, "brand")
    relations = (Relation(1, 0, "DDI-advise", "t.s1.p0"),)
    text = "Shun red or blue salts with Cyl."
    assert ddi.read_sentences(files, labels).test == [
        Example("t.s1", text, entities=entities, relations=relations)
    ]
    entities = Entity(15, 32, "group", fragments=((15, 18), (27, 32))), Entity(38, 41, "brand")
    assert ddi.read_documents(files, labels).test == [
        Example("t", f"No drugs. {text}", entities=entities, relations=relations)
    ]


def test_a_chemprot_abstract(folder):
    files, labels = folder(CHEMPROT), chemprot.RELATIONS.labels
    splits = chemprot.read_sentences(files, labels)
    entities = Entity(0, 4, "GENE-Y"), Entity(19, 23, "CHEMICAL")
    relations = (Relation(1, 0, "CPR:4", "7.T3.T2"),)
    assert splits.test == [
        Example("7.s1", "Abc1 is blocked by zinc.", entities=entities, relations=relations)
    ]
    assert splits.missed == {"test": ["CPR:3"]}
    [document] = chemprot.read_documents(files, labels).test
    assert [(r.head, r.tail, r.label) for r in document.relations] == [(2, 1, "CPR:4"), (0, 1, "CPR:3")]


def test_an_unlabelled_test_set(folder):
    files, labels = folder({"Test/t.xml": DDI.replace("ddi=", "other=")}), ddi.RELATIONS.labels
    assert ddi.read_sentences(files, labels).test[0].relations == (Relation(1, 0, None, "t.s1.p0"),)
    assert ddi.read_documents(files, labels).test[0].relations is None


@pytest.mark.parametrize("corpus", [ddi, chemprot])
@pytest.mark.parametrize("flags", [{}, {"train_file": "train.tsv"}])
def test_masked_tables_are_refused(folder, corpus, flags):
    with pytest.raises(InputError, match=r"train.tsv: a table like BLUE's.*pass --data_dir.*drop the flag"):
        corpus.read_sentences(folder({"train.tsv": "1\t@DRUG$ or @DRUG$\tfalse\n"}, **flags))


def test_the_sample_and_flags_that_name_its_folders(tmp_path):
    splits = ddi.read_sentences(DataFiles(data_dir="sample"))
    assert (len(splits.train), len(splits.dev), len(splits.test)) == (200, 50, 50)
    assert {pair.label for pair in flattened(ddi, splits.test)} == set(ddi.RELATIONS.labels)
    with zipfile.ZipFile(SAMPLE_DIR / "documents.zip") as archive:
        archive.extractall(tmp_path)
    moved = ddi.read_sentences(DataFiles(data_dir=str(tmp_path), test_file="Dev"))
    assert (moved.test, len(moved.train + moved.dev)) == (splits.dev, 200)


@pytest.mark.parametrize(
    ("corpus", "name", "stored"),
    [(ddi, "ddi", "deb2fe84d3bdefc7"), (chemprot, "chemprot", "19a435962bbb6d09")],
)
def test_the_real_sentences_hold_the_real_pairs(public, corpus, name, stored):
    pairs, sentences = public(corpus.read, name), public(corpus.read_sentences, name)
    assert fingerprint(pairs.train, pairs.dev, pairs.test).startswith(stored)
    assert flattened(corpus, sentences.test) == pairs.test
    assert set(flattened(corpus, sentences.train + sentences.dev)) == {*pairs.train, *pairs.dev}
    assert set(flattened(corpus, sentences.dev)) <= set(pairs.dev)
    assert (sentences.labels, sentences.missed) == (pairs.labels, pairs.missed)


def test_the_real_ddi_documents_are_held_out_like_their_pairs(public):
    documents, pairs = public(ddi.read_documents, "ddi"), public(ddi.read, "ddi")
    assert (len(documents.train + documents.dev), len(documents.test)) == (714, 191)
    assert sum(len(document.relations) for document in documents.test) == 979
    assert {pair.id.rsplit(".", 2)[0] for pair in pairs.dev} <= {document.id for document in documents.dev}
