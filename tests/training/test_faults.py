import json
import os
import resource
import shutil

import numpy as np
import pytest
import tensorflow as tf

from charbert_tf.checkpoints.folder import read_model
from charbert_tf.io.writing import locked, mend
from charbert_tf.pretraining.objective import PretrainingObjective
from charbert_tf.training import checkpoints
from charbert_tf.training.run_folder import RunFolder, guarded
from tests.processes import killed_while_saving, outcomes
from tests.runs import assert_same_weights


@pytest.mark.parametrize(
    ("command", "unbroken", "flags", "killed_at", "resumed_at"),
    [
        ("pretrain", "pretrained", "pretraining_flags", 40, 20),
        ("graft", "graft", "graft_flags", 400, 200),
        ("finetune", "ddi", "ddi_flags", 170, 160),  # in the middle of an epoch
    ],
)
def test_a_run_killed_during_a_save_resumes_to_the_same_weights(
    request, charbert, start, tmp_path, command, unbroken, flags, killed_at, resumed_at
):
    unbroken, flags = (
        request.getfixturevalue(unbroken),
        request.getfixturevalue(flags) | {"output_dir": tmp_path},
    )
    if command == "finetune":
        flags["save_checkpoints_steps"] = 10
        flags["do_export"] = False
    [(code, output)] = outcomes(start(command, flags, killed_while_saving(killed_at)))
    assert code == -9, output
    assert list(tmp_path.rglob("*.partial"))
    assert f"Resuming from step {resumed_at}" in charbert(command, **flags).err
    assert_same_weights(tmp_path, unbroken)
    assert not list(tmp_path.rglob("*.partial"))
    ours, theirs = (
        json.loads((run / "results.json").read_text())["evaluations"] for run in (tmp_path, unbroken)
    )
    assert ours == [pytest.approx(scores, abs=1e-5) for scores in theirs]


def test_a_model_folder_interrupted_between_two_renames_is_restored(pretrained, tmp_path):
    shutil.copytree(pretrained / "model", tmp_path / ".model.0123abcd.old")
    mend(tmp_path)
    assert_same_weights(tmp_path, pretrained)


def test_a_full_disk_is_explained_and_leaves_the_last_checkpoint(tmp_path):
    state = {"weights": tf.Variable(tf.ones(10**6))}
    checkpoints.save(tmp_path / "checkpoints", checkpoints.TrainState(1), state, keep=1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(OSError, match=r"is intact.*step-000000002"), guarded(RunFolder(tmp_path)):
            checkpoints.save(tmp_path / "checkpoints", checkpoints.TrainState(2), state, keep=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(list((tmp_path / "checkpoints").iterdir())) == 1
    assert checkpoints.latest(tmp_path / "checkpoints")[0].step == 1


def test_a_folder_in_use_is_refused(charbert, pretraining_flags, corpus, tmp_path):
    with locked(tmp_path):
        for command, flags in (("pretrain", pretraining_flags), ("prepare", {"input_file": corpus})):
            failed = charbert(command, ok=False, output_dir=tmp_path, **flags)
            assert f"{tmp_path} is in use by process {os.getpid()}" in failed.err


def test_non_finite_losses_stop_the_run_and_replace_nothing_good(
    charbert, pretraining_flags, tmp_path, monkeypatch
):
    examples = PretrainingObjective.examples

    def poisoned(self, drawn, step):
        rows = examples(self, drawn, step)
        poison = 1.0 if step is None else tf.where(step < 25, 1.0, np.nan)
        return rows | {"masked_lm_weights": rows["masked_lm_weights"] * poison}

    monkeypatch.setattr(PretrainingObjective, "examples", poisoned)
    message = charbert("pretrain", ok=False, output_dir=tmp_path, **pretraining_flags).err
    assert "Lower --learning_rate" in message
    assert f"step 20 are in {tmp_path / 'last_good_model'}" in message
    state, saved = checkpoints.latest(tmp_path / "checkpoints")
    assert state.step == 20
    for name, value in read_model(tmp_path / "last_good_model").weights.items():
        assert np.isfinite(value).all()
        np.testing.assert_array_equal(value, saved[name])
    assert not (tmp_path / "results.json").exists()


def test_running_out_of_memory_names_the_flags_that_help(charbert, pretraining_flags, tmp_path, monkeypatch):
    def too_large(*_, **__):  # a real allocation fails too, but only after retrying for ten seconds
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(PretrainingObjective, "__init__", too_large)
    message = charbert("pretrain", ok=False, output_dir=tmp_path, **pretraining_flags).err
    assert all(flag in message for flag in ("out of memory", "--micro_batch_size", "--recompute_activations"))
