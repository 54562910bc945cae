import json

import pytest
from sklearn.metrics import f1_score

import charbert_tf
from charbert_tf.data.corpora import ddi
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.data.split_files import DataFiles
from tests.runs import assert_same_weights, terminated_at

KEY_BIAS = "backbone/layer_0/key/bias"  # its true gradient is 0, so it follows the rounding


def results(run):
    return json.loads((run / "results.json").read_text())


@pytest.fixture(scope="module")
def model(one_pass):
    return charbert_tf.load(one_pass)


def test_every_pair_is_scored_under_its_official_id(charbert, one_pass, tmp_path):
    gold = ddi.read(DataFiles(str(SAMPLE_DIR / "documents.zip"))).test
    rows = [json.loads(line) for line in (one_pass / "test_predictions.jsonl").read_text().splitlines()]
    assert [row["id"] for row in rows] == [example.id for example in gold]
    assert set(rows[0]) == {"id", "label", "probabilities"}
    scores, positives = results(one_pass)["test"], ddi.RELATIONS.labels[:-1]
    expected = f1_score(
        [e.label for e in gold], [row["label"] for row in rows], labels=positives, average="micro"
    )
    assert (scores["f1"], scores["examples"]) == (pytest.approx(expected), len(gold))
    assert scores["f1"] > 0.8
    assert f"{100 * scores['f1']:.1f}" in charbert("report", str(one_pass), output_dir=tmp_path).out


def test_a_request_gives_its_entities_or_marks_one_pair(model):
    request = {"text": "Azol raises brim and cort.", "entities": [[0, 4], [12, 16], [21, 25]]}
    three, two, marked, alone = model.predict(
        [
            request,
            request | {"entities": [[0, 4], [12, 16]]},
            "@DRUG$ raises @DRUG$ and cort.",
            request | {"entities": []},
        ]
    )
    assert [relation["entities"] for relation in three["relations"]] == [[0, 1], [0, 2], [1, 2]]
    assert marked["probabilities"] == pytest.approx(two["relations"][0]["probabilities"], abs=1e-5)
    assert alone == {"relations": []}
    with pytest.raises(charbert_tf.InputError, match="needs to know the entities"):
        model.predict("Azol raises brim.")


def test_xla_resuming_two_devices_and_the_plain_path_give_the_same_weights(
    charbert, one_pass_flags, tmp_path
):
    flags = one_pass_flags | {
        "num_train_epochs": 0.12,
        "do_eval": False,
        "do_predict": False,
        "do_export": False,
    }
    charbert("finetune", output_dir=tmp_path / "whole", **flags)
    with terminated_at(1):
        charbert("finetune", ok=False, output_dir=tmp_path / "broken", enable_xla=True, **flags)
    resumed = charbert("finetune", "--nofast_path", output_dir=tmp_path / "broken", num_devices=2, **flags)
    assert "Resuming from step 2" in resumed.err
    assert_same_weights(tmp_path / "broken", tmp_path / "whole", but=[KEY_BIAS])


def test_a_study_misspells_each_sentence_and_scores_each_pair(charbert, one_pass_flags, one_pass, tmp_path):
    flags = one_pass_flags | {"init_checkpoint": one_pass, "num_train_epochs": 0.1, "learning_rate": 1e-9}
    charbert(
        "study", num_seeds=1, noise_levels=1, output_dir=tmp_path, **flags | {"head_learning_rate": 1e-9}
    )
    [study] = json.loads((tmp_path / "report.json").read_text())["studies"]
    clean, noisy = (row["single"]["mean"] for row in study["models"][0]["by_noise"])
    assert study["examples"] == results(one_pass)["test"]["examples"]
    assert clean == pytest.approx(results(one_pass)["test"]["f1"])
    assert noisy < clean


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--task=ner", "--one_pass"], "--one_pass has no meaning for --task=ner"),
        (["--task=ddi", "--keep_entity_names"], "no meaning for --task=ddi without --one_pass"),
        (["--task=ddi", "--one_pass", f"--train_file={SAMPLE_DIR / 'train.tsv'}"], "--one_pass"),
    ],
)
def test_what_cannot_be_done_in_one_pass_is_refused(charbert, words, message, tmp_path):
    assert message in charbert("finetune", *words, ok=False, output_dir=tmp_path).err.splitlines()[-1]


def test_pytorchs_layout_is_refused_and_not_written_without_the_head(charbert, one_pass, tmp_path):
    failed = charbert("convert", ok=False, init_checkpoint=one_pass, layout="pytorch", output_dir=tmp_path)
    assert "transformers has no class" in failed.err
