from pathlib import Path

import pytest

from charbert_tf.data.split_files import DataFiles, required_files
from charbert_tf.errors import InputError


def names(settings):
    return {split: path.name for split, path in required_files(settings).items()}


@pytest.mark.parametrize(
    "usual",
    [
        ("SICK_train.txt", "SICK_trial.txt", "SICK_test_annotated.txt"),
        ("mli_train_v1.jsonl", "mli_dev_v1.jsonl.gz", "mli_test_v1.jsonl"),
        ("eng.train", "eng.testa", "eng.testb"),
        ("train-v2.0.json", "dev-v2.0.json", "TEST.JSON"),
        ("clinical_trial_train.csv", "clinical_trial_val.csv", "clinicalTrialTest.csv"),
        ("training", "devel.tsv", "test2.conll"),
    ],
)
def test_usual_names(folder, usual):
    litter = ["readme.txt", "latest.csv", "train.py", "train_dev.tsv", ".test.tsv", "~$test.csv", "dev/a.tsv"]
    assert tuple(names(folder(dict.fromkeys([*usual, *litter], ""))).values()) == usual


def test_two_candidates_are_named_and_a_flag_chooses(folder):
    files = dict.fromkeys(["dev_a.tsv", "dev_b.tsv"], "")
    with pytest.raises(InputError, match=r"dev_a.tsv and dev_b.tsv .* --dev_file"):
        names(folder(files))
    assert names(folder(files, dev_file="dev_b.tsv")) == {"dev": "dev_b.tsv"}


def test_a_flagged_file_is_not_also_the_split_of_its_name(folder):
    settings = folder({"train.json": "", "dev.json": ""}, test_file="dev.json")
    assert names(settings) == {"train": "train.json", "test": "dev.json"}


def test_the_current_folder_comes_before_data_dir(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.tsv").touch()
    assert required_files(folder({"a.tsv": ""}, train_file="a.tsv")) == {"train": Path("a.tsv")}
    assert names(DataFiles(test_file="a.tsv")) == {"test": "a.tsv"}


def test_a_single_file_is_the_training_set(folder, tmp_path):
    assert names(folder({"dev.json": ""}, data_dir=str(tmp_path / "data/dev.json"))) == {"train": "dev.json"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, r"found notes.csv\); name them with --train_file"),
        ({"data_dir": None}, "no data; pass --data_dir"),
        ({"data_dir": "absent"}, "--data_dir=absent: no such file or folder"),
        ({"dev_file": "absent"}, "--dev_file=absent: no such file, here or in"),
        ({"dev_file": ""}, "--dev_file is empty"),
    ],
)
def test_a_missing_file_gets_a_clear_error(folder, flags, message):
    with pytest.raises(InputError, match=message):
        names(folder({"notes.csv": ""}, **flags))
