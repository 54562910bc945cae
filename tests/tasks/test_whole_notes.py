import csv
import dataclasses
import json
import random

import numpy as np
import pytest
import tensorflow as tf

import charbert_tf
from charbert_tf.batching.batches import Layout
from charbert_tf.checkpoints.folder import read_model, write_model
from charbert_tf.data.examples import Example
from charbert_tf.tasks.loading import load_task
from tests.inference.c_loader import signature_lines
from tests.promises.interface import assert_listed
from tests.trained import made_once
from tests.tuned import QUICKLY, fillers

SIGNS = {"cough": "xxxx", "fever": "qq"}


def note(rng, label):
    """Its only sign comes after the first window."""
    return " ".join([*fillers(rng, 32, 70), *[SIGNS[label]] * 4, *fillers(rng, 0, 30)])


@pytest.fixture(scope="module")
def flags(tmp_path_factory, multilabel):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("notes")
    for split, count in {"train": 80, "dev": 8, "test": 8}.items():
        rows = (f"{note(rng, label)},{label}\n" for label in [*SIGNS] * count)
        (folder / f"{split}.csv").write_text("Note,Finding\n" + "".join(rows))
    write_model(read_model(multilabel / "model"), folder / "start")
    return QUICKLY | {
        "task": "classification",
        "data_dir": folder,
        "init_checkpoint": folder / "start",
        "num_train_epochs": 6,
    }


@pytest.fixture(scope="module")
def run(workshop, flags):
    return made_once("finetune", workshop / "windows", long_texts="windows", **flags)


def test_windows_find_a_late_sign_and_name_its_passage_also_in_the_export(run):
    assert json.loads((run / "results.json").read_text())["test"]["accuracy"] == 1
    texts = ["Ünë " + note(random.Random(5), "fever"), "", "xxxx"]
    long, empty, short = answers = charbert_tf.load(run).predict(texts)
    passage = long["passage"]
    assert long["label"] == "fever" and "qq" in passage["text"] == texts[0][passage["start"] : passage["end"]]
    assert len(passage["text"].split()) == 30
    assert (empty["passage"]["text"], short["passage"]) == ("", {"text": "xxxx", "start": 0, "end": 4})
    served = (loaded := tf.saved_model.load(str(run / "export" / "1"))).signatures["serving_default"]
    outputs = served(text=tf.constant(texts))
    del loaded
    np.testing.assert_allclose(
        outputs["probabilities"], [[*a["probabilities"].values()] for a in answers], atol=1e-5
    )
    assert outputs["passage_start"].numpy().tolist() == [answer["passage"]["start"] for answer in answers]


def test_the_signature_is_the_listed_one(run):
    assert_listed("signatures_of_windows", signature_lines("windows", run / "export" / "1"))


def test_the_baseline_is_reported_beside_the_score(charbert, run, flags, tmp_path):
    assert (
        "TF-IDF and a linear SVM" in charbert("finetune", output_dir=run, long_texts="windows", **flags).out
    )
    assert json.loads((run / "results.json").read_text())["baseline"]["test"]["f1"] == 1
    charbert("report", input_dir=run, output_dir=tmp_path)
    assert "TF-IDF and a linear SVM" in (tmp_path / "report.html").read_text()


def test_predict_keeps_the_users_columns(charbert, run, tmp_path):
    (tmp_path / "new.csv").write_text(
        "Patient,Note,label\np1,the dose was qq in,old\np2,with the xxxx of patients,\n"
    )
    charbert(
        "predict",
        "--keep_columns",
        init_checkpoint=run,
        input_file=tmp_path / "new.csv",
        output_file=tmp_path / "out.csv",
    )
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["Patient"], row["input.label"], row["label"]) for row in csv.DictReader(file)]
    assert rows == [("p1", "old", "fever"), ("p2", "", "cough")]


def with_head(run, **fields):
    model = read_model(run / "model")
    return load_task(
        dataclasses.replace(model, fine_tuned=dataclasses.replace(model.fine_tuned, **fields)), ""
    )


def test_cutting_says_how_much_is_lost_and_names_the_flag(run, caplog):
    with_head(run, long_texts="cut").report_limits("train", [Example("", "a " * 120)])
    assert "drops 75% of the text" in caplog.text and "--long_texts=windows" in caplog.text


@pytest.mark.parametrize("fixture", ["clinicalsts", "multilabel"])
def test_training_pools_the_windows_as_prediction_does(request, fixture):
    task = with_head(request.getfixturevalue(fixture), long_texts="windows")
    texts = [("the dose " * 40 + "qq", "in xxxx"), ("was given", "777 " + "of " * 70), ("in", "qq")]
    examples = [
        Example("", one, text_pair=other if task.takes_pairs else None, score=0, labels=())
        for one, other in texts
    ]
    predictions = task.predict(examples)
    inputs, targets = task.train_batch(task.features(examples), Layout(fixed_width=32), None)
    [(name, trained)] = [
        item
        for item in task.outputs(task.row_logits(targets, task.network(inputs))).items()
        if item[1].dtype == tf.float32
    ]
    served = [row[name] if name == "score" else [*row[name].values()] for row in predictions]
    np.testing.assert_allclose(trained, served, atol=1e-5)
    for pair, row in zip(texts, predictions, strict=True):
        passage = row["passage"]
        assert (
            passage["text"] == pair[passage.get("in_text_pair", 0)][passage["start"] : passage["end"]] != ""
        )


def test_a_run_belongs_to_the_weights_it_began_from(charbert, run, flags):
    start = read_model(flags["init_checkpoint"])
    write_model(
        dataclasses.replace(start, weights={n: w + 1 for n, w in start.weights.items()}),
        flags["init_checkpoint"],
    )
    refused = charbert("finetune", ok=False, output_dir=run, long_texts="windows", **flags)
    write_model(start, flags["init_checkpoint"])
    assert "had other weights when it began" in refused.err
