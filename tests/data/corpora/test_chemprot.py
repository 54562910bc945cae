"""An invented corpus with the BioCreative files' layout."""

import io
import zipfile

import pytest

from charbert_tf.data.corpora import chemprot
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.io import archives as members

FILES = {
    "abstracts": 'ID\t"Azol in rats"\tAbc1 is blocked by β-zinc in ID. The iron pump is slow.\n',
    "entities": "ID\tT1\tCHEMICAL\t1\t5\tAzol\nID\tT2\tCHEMICAL\t34\t40\tβ-zinc\n"
    "ID\tT3\tGENE-Y\t15\t19\tAbc1\nID\tT4\tCHEMICAL\t52\t56\tiron\nID\tT5\tGENE-N\t52\t61\tiron pump\n",
    "gold_standard": "ID\tCPR:4\tArg1:T2\tArg2:T3\nID\tCPR:6\tArg1:T2\tArg2:T3\n"
    "ID\tCPR:3\tArg1:T1\tArg2:T3\n",
}
EXAMPLES = [
    Example("30.T2.T3", "@CHEMICAL$ is blocked by @GENE$ in 30.", "CPR:4"),
    Example("30.T4.T5", "The @CHEM-GENE$ is slow.", "false"),
]
TEST = "chemprot_test_gs/chemprot_test_{}.tsv"


def split_files(name, pmids):
    return {
        f"chemprot_{name}/chemprot_{name.removesuffix('_gs')}_{kind}.tsv": "".join(
            text.replace("ID", str(pmid)) for pmid in pmids
        )
        for kind, text in FILES.items()
    }


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


SPLITS = {"training": range(10, 15), "development": [20], "test_gs": [30], "sample": [40]}
CORPUS = {path: text for name, pmids in SPLITS.items() for path, text in split_files(name, pmids).items()}
ZIP_OF_ZIPS = zipped(
    {f"Corpus/chemprot_{n}.zip": zipped(split_files(n, pmids)) for n, pmids in SPLITS.items()}
)


@pytest.mark.parametrize("files", [CORPUS, {"a.zip": zipped(CORPUS)}, {"a.zip": ZIP_OF_ZIPS, **CORPUS}])
def test_pairs_and_missed_relations(folder, files):
    splits = chemprot.read(folder(files))
    assert (len(splits.train), len(splits.dev), splits.test) == (10, 2, EXAMPLES)
    assert (sorted(splits.missed["test"]), len(splits.missed["train"])) == (["CPR:3", "CPR:6"], 10)
    assert splits.labels == ("CPR:3", "CPR:4", "CPR:5", "CPR:6", "CPR:9", "false")


def test_a_damaged_archive_beside_the_corpus_is_skipped(folder, caplog):
    assert chemprot.read(folder({"backup.zip": ZIP_OF_ZIPS[:500], **CORPUS})).test == EXAMPLES
    assert "backup.zip: not a readable archive" in caplog.text


def test_the_zip_of_zips_has_a_size_limit(folder, tmp_path, monkeypatch):
    settings = folder({"a.zip": ZIP_OF_ZIPS}, data_dir=str(tmp_path / "data/a.zip"))
    assert chemprot.read(settings).test == EXAMPLES
    monkeypatch.setattr(members, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit of 1,000 bytes"):
        chemprot.read(settings)


def test_missed_relations_follow_their_abstract_into_the_dev_set(folder):
    splits = chemprot.read(folder(split_files("training", range(10, 15))))
    assert {split: len(labels) for split, labels in splits.missed.items()} == {"train": 8, "dev": 2}


def test_the_relations_file_is_used_without_a_gold_standard(folder):
    files = split_files("test_gs", [30])
    del files[TEST.format("gold_standard")]
    assert [example.label for example in chemprot.read(folder(files), chemprot.RELATIONS.labels).test] == [
        None,
        None,
    ]
    files[TEST.format("relations")] = "30\tCPR:4\tY \tX\tArg1:T2\tArg2:T3\n30\tCPR:2\tN \tX\tArg1:T4\tArg2:T5"
    assert chemprot.read(folder(files), chemprot.RELATIONS.labels).test == EXAMPLES


def test_abstracts_that_a_spreadsheet_quoted(folder):
    cells = CORPUS[TEST.format("abstracts")].rstrip().split("\t")
    quoted = "\t".join('"' + cell.replace('"', '""') + '"' for cell in cells)
    assert chemprot.read(folder(CORPUS | {TEST.format("abstracts"): quoted})).test == EXAMPLES


def test_flags_take_folders_and_blues_tables(folder):
    table = {"mine.tsv": "1.T1.T2\t@CHEMICAL$ and @GENE$\tcpr:9\n"}
    splits = chemprot.read(folder(CORPUS | table, dev_file=TEST.format("abstracts"), test_file="mine.tsv"))
    assert (splits.dev, splits.test) == (EXAMPLES, [Example("1.T1.T2", "@CHEMICAL$ and @GENE$", "CPR:9")])
    assert sorted(splits.missed) == ["dev", "train"]
    assert chemprot.read(folder({}, dev_file="chemprot_sample")).dev[0].id == "40.T2.T3"


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("abstracts", "\tAbc1", " Abc1", "abstracts.tsv, line 1: 2 cells"),
        ("entities", "34\t40", "35\t41", "entities.tsv, line 2: 35 to 41 is"),
        ("entities", "GENE-Y", "DRUG", "entities.tsv, line 3: unknown type 'DRUG'"),
        ("entities", "30\tT5", "31\tT5", "entities.tsv, line 5: no abstract has the PMID '31'"),
        ("gold_standard", "CPR:6", "CPR:66", "standard.tsv, line 2: unknown group"),
        ("gold_standard", "Arg1:T1", "Arg1:T9", "standard.tsv, line 3: Arg1:T9 and Arg2:T3 are not"),
    ],
)
def test_bad_input_gets_a_clear_error(folder, kind, old, new, message):
    with pytest.raises(InputError, match=message):
        chemprot.read(folder(CORPUS | {TEST.format(kind): CORPUS[TEST.format(kind)].replace(old, new)}))


@pytest.mark.parametrize(
    ("content", "message"),
    [(ZIP_OF_ZIPS[:500], "not a readable"), (zipped({"b.zip": ZIP_OF_ZIPS}), "nested")],
    ids=["cut off", "too deep"],
)
def test_a_bad_archive_gets_a_clear_error(folder, content, message):
    with pytest.raises(InputError, match=f"a.zip.*{message}"):
        chemprot.read(folder({"a.zip": content}))
