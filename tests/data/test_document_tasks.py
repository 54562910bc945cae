"""--task=relations and --task=ner on invented documents: finding the splits, labels, and what is missed."""

import json
import shutil

import pytest

from charbert_tf.data.corpora import ddi
from charbert_tf.data.documents import Relation
from charbert_tf.data.readers import read_ner, read_relations
from charbert_tf.data.split_files import DataFiles
from charbert_tf.errors import InputError


def line(number, label="blocks", kind="Gene"):
    entities = [[0, 4, "Drug"], [12, 16, kind]]
    relations = [{"from_id": 0, "to_id": 1, "type": label}] if label else []
    record = {
        "id": number,
        "text": f"Azol blocks Abc1. In {number}.",
        "entities": entities,
        "relations": relations,
    }
    return json.dumps(record) + "\n"


def brat(folder, numbers):
    ann = "T1\tDrug 0 4\tAzol\nT2\tGene 12 16\tAbc1\nR1\tblocks Arg1:T1 Arg2:T2\n"
    texts = {f"{folder}/test_{n}.txt": f"Azol blocks Abc1 in {n}." for n in numbers}
    return texts | {name.replace(".txt", ".ann"): ann for name in texts}


TRAIN = {"train.jsonl": "".join(line(n, label) for n, label in enumerate(["blocks", "binds", "No-rel"] * 5))}


def sizes(splits):
    return len(splits.train), len(splits.dev), len(splits.test)


def test_labels_and_the_hold_out(folder, caplog):
    files = folder(TRAIN | {"test.jsonl": line(20, "Blocks") + line(21, "heals") + line(22, None)})
    splits = read_relations(files)
    assert (sizes(splits), splits.labels) == ((12, 3, 3), ("binds", "blocks", "none"))
    assert [e.relations for e in splits.test] == [(Relation(0, 1, "blocks"),), (Relation(0, 1, "heals"),), ()]
    assert "relations labelled 'heals', which training does not have, scored as missed: 1" in caplog.text
    assert {e.id.rpartition(".s")[0] for e in read_ner(files).dev} == {e.id for e in splits.dev}


@pytest.mark.parametrize(("label", "relations"), [(None, None), ("none", ())])
def test_only_a_test_set_with_no_relation_at_all_is_unlabelled(folder, label, relations):
    [example] = read_relations(folder({"test.jsonl": line(20, label)}), ["blocks", "none"]).test
    assert example.relations == relations


def test_a_test_set_with_no_entities_is_unlabelled(folder):
    splits = read_ner(folder(TRAIN | {"test.jsonl": '{"text": "Take it."}'}))
    assert (splits.test[0].words, splits.test[0].tags) == (("Take", "it", "."), None)


def test_entities_that_tags_cannot_express_are_missed(folder):
    record = {
        "text": "Azol-red pumps heal.",
        "label": [[0, 8, "drug"], [0, 4, "Gene"], [9, 13, "Drug"], [15, 19, "Act"]],
    }
    splits = read_ner(folder(TRAIN | {"test.jsonl": json.dumps(record)}))
    assert splits.labels == ("O", "B-Drug", "I-Drug", "B-Gene", "I-Gene")
    assert splits.test[0].tags == ("B-Drug", "I-Drug", "I-Drug", "O", "O", "O")
    assert (sorted(splits.missed["test"]), splits.missed["dev"]) == (["Act", "Drug", "Gene"], [])


def test_folders_archives_and_flags(folder, tmp_path):
    files = folder(brat("Train/a", range(10)) | brat("Test", range(10, 12)))
    expected = read_relations(files)
    assert sizes(expected) == (8, 2, 2)
    archive = shutil.make_archive(tmp_path / "all", "gztar", files.data_dir)
    assert read_relations(DataFiles(data_dir=archive)) == expected
    assert read_relations(DataFiles(train_file=archive, test_file=f"{files.data_dir}/Test")) == expected
    assert sizes(read_relations(folder({}, dev_file="Test"))) == (10, 2, 0)
    assert sizes(read_ner(folder({}, dev_file="Train/a/test_3.ann"))) == (9, 1, 2)


def test_a_folder_of_brat_files_is_not_split_by_their_names(folder):
    assert sizes(read_ner(folder(brat(".", range(10))))) == (8, 2, 0)


def test_conll_files_stay_conll_beside_annotated_ones(folder):
    conll = "".join(f"{{\tO\nAzol{n}\tB-X\n\n" for n in range(10))
    assert read_ner(folder({"train_entities.tsv": conll, "raw.jsonl": line(1)})).labels == ("O", "B-X", "I-X")


def test_the_sample_is_a_corpus_of_documents():
    files = DataFiles(data_dir="sample")
    splits = read_relations(files)
    assert (splits.labels[:-1], splits.test) == (ddi.RELATIONS.labels[:-1], ddi.read_documents(files).test)
    assert sizes(read_ner(files)) == (200, 50, 50)


def test_chemprot_sentences_do_not_depend_on_the_gold_entities(folder):
    files = {
        "test_abstracts.tsv": "7\tAzol in rats\tIt stops Abc. Two pumps stop.\n",
        "test_entities.tsv": "7\tT1\tCHEMICAL\t0\t4\tAzol\n7\tT2\tGENE-Y\t22\t30\tAbc. Two\n",
    }
    splits = read_ner(folder(files), ["O", "B-CHEMICAL", "I-CHEMICAL", "B-GENE-Y", "I-GENE-Y"])
    assert [e.text for e in splits.test] == ["Azol in rats", "It stops Abc .", "Two pumps stop ."]
    assert splits.missed == {"test": ["GENE-Y"]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train.jsonl": line(1, None) + line(2, "NA")}, "the training documents have no relations"),
        ({"test.jsonl": line(1)}, "no training set"),
        ({"train.jsonl": line(1)}, "come from one document"),
        ({"train.jsonl": line(1) + line(2, "Blocks"), "dev.jsonl": line(3)}, "another spelling of 'blocks'"),
        (
            TRAIN | {"dev.txt": "1|t|Azol\n1\tblocks\tD1\tD2\n"},
            "dev.txt, line 1 has a relation between concepts",
        ),
    ],
)
def test_bad_corpora_get_a_clear_error(folder, files, message):
    with pytest.raises(InputError, match=message):
        read_relations(folder(files))
