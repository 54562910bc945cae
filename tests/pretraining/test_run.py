import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from charbert_tf.checkpoints.folder import read_model
from charbert_tf.pretraining.records import open_prepared
from charbert_tf.training import checkpoints
from tests.runs import terminated_at


@pytest.mark.parametrize("run", ["pretrained", "bert"])
def test_it_learns_and_reports(request, run):
    folder = request.getfixturevalue(run)
    results = json.loads((folder / "results.json").read_text())
    losses = [scores["masked_lm_loss"] for scores in results["evaluations"]]
    assert losses[-1] < losses[0]
    assert {"masked_lm_accuracy", "next_sentence_loss", "next_sentence_accuracy"} < set(results["held_out"])
    logged = EventAccumulator(str(folder / "tensorboard")).Reload().Tags()["tensors"]
    assert {"train/loss", "train/words_a_second", "held_out/masked_lm_loss"} < set(logged)


def test_a_wordpiece_model_ties_its_output_matrix(bert):
    model = read_model(bert / "model")
    assert [name for name, value in model.weights.items() if value.shape == (len(model.wordpieces), 32)] == [
        "backbone/wordpieces/embeddings"
    ]


def test_a_stopped_run_resumes_to_the_weights_of_an_unbroken_one(
    charbert, pretrained, pretraining_flags, tmp_path
):
    with terminated_at(26):
        assert (
            "saved at step 27" in charbert("pretrain", ok=False, output_dir=tmp_path, **pretraining_flags).err
        )
    newest = max((tmp_path / "checkpoints").iterdir())
    newest.write_bytes(newest.read_bytes()[:-9] + b"scribbled")
    messages = charbert("pretrain", output_dir=tmp_path, **pretraining_flags).err
    assert "is damaged" in messages
    assert "Resuming from step 20" in messages
    resumed = read_model(tmp_path / "model").weights
    for name, value in read_model(pretrained / "model").weights.items():
        np.testing.assert_allclose(resumed[name], value, rtol=0, atol=1e-5, err_msg=name)


def test_repeating_a_finished_run_changes_nothing_and_other_flags_are_refused(
    charbert, pretrained, pretraining_flags
):
    before = {path: path.stat().st_mtime_ns for path in pretrained.rglob("*")}
    assert "held-out masked_lm_loss" in charbert("pretrain", output_dir=pretrained, **pretraining_flags).out
    failed = charbert(
        "pretrain", ok=False, output_dir=pretrained, **pretraining_flags | {"learning_rate": 0.5}
    )
    assert "--learning_rate was 0.02, now 0.5" in failed.err
    assert before == {path: path.stat().st_mtime_ns for path in pretrained.rglob("*")}


def test_the_second_phase_keeps_the_optimizers_moments(charbert, pretrained, corpus, tmp_path):
    charbert(
        "prepare", input_file=corpus, output_dir=tmp_path / "long", max_seq_length=64, held_out_fraction=0.1
    )
    charbert("pretrain", "--keep_optimizer", init_checkpoint=pretrained, input_file=tmp_path / "long",
             output_dir=tmp_path / "run", num_train_steps=1, train_batch_size=4, masks="stored")  # fmt: skip
    (_, before), (state, after) = (
        checkpoints.latest(run / "checkpoints") for run in (pretrained, tmp_path / "run")
    )
    assert (state.step, after["optimizer/iterations"]) == (1, 61)
    name = "velocity/backbone/pooler/kernel"
    assert (after[name] >= 0.998 * before[name]).all()
    assert [read_model(run / "model").trained_length for run in (pretrained, tmp_path / "run")] == [32, 64]


def test_a_new_vocabulary_keeps_the_rows_of_shared_words(charbert, pretrained, corpus, tmp_path):
    old = read_model(pretrained / "model")
    (tmp_path / "vocab.txt").write_text(f"neologism\n{old.mlm_vocabulary[9]}\n{old.mlm_vocabulary[2]}\n")
    charbert(
        "prepare",
        "--nonext_sentence",
        input_file=corpus,
        output_dir=tmp_path / "new",
        max_seq_length=32,
        mlm_vocab_file=tmp_path / "vocab.txt",
    )
    flags = {
        "init_checkpoint": pretrained,
        "input_file": tmp_path / "new",
        "output_dir": tmp_path / "run",
        "train_batch_size": 4,
    }
    assert "another MLM vocabulary" in charbert("pretrain", "--keep_optimizer", ok=False, **flags).err
    assert "2 of its 3 words keep" in charbert("pretrain", num_train_steps=1, learning_rate=1e-9, **flags).err
    new = read_model(tmp_path / "run" / "model")
    assert new.mlm_vocabulary == open_prepared(tmp_path / "new").vocabulary
    for name in ("masked_word_head/words", "masked_word_head/bias"):
        np.testing.assert_allclose(new.weights[name][1:], old.weights[name][[9, 2]], atol=1e-6)


def test_records_that_do_not_fit_are_refused(charbert, bert, records, tmp_path):
    def refusal(**flags):
        return charbert("pretrain", ok=False, **{"input_file": records, "output_dir": tmp_path} | flags).err

    assert "--nodo_lower_case" in refusal(init_checkpoint=bert)
    assert "records of length 32" in refusal(max_seq_length=128)
    assert "--masks=fresh" in refusal(masks="stored", masked_lm_prob=0.3)
    assert "no manifest.json" in refusal(input_file=tmp_path)
