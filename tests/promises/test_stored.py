"""What an earlier release stored opens whole, and gives what it gave then."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from charbert_tf.checkpoints.folder import read_tensors
from tests.promises.stored_outputs import COMMANDS, model_outputs, record_outputs, study_outputs

STORED = sorted((Path(__file__).parent / "stored").iterdir())


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def about(value):
    if isinstance(value, dict):
        return {key: about(item) for key, item in value.items()}
    if isinstance(value, list):
        return [about(item) for item in value]
    return pytest.approx(value, abs=2e-4) if isinstance(value, float) else value


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def then(request, tmp_path, monkeypatch):
    """Works in a copy of a stored folder, and gives its outputs at the time."""
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "copy"))
    return read("outputs.json")


def test_records_hold_the_same_examples_and_are_not_made_again(charbert, then):
    assert "holds these records already" in charbert("prepare", **COMMANDS["prepare"]).err
    assert record_outputs() == then["records"]


def test_models_give_the_same_outputs(then):
    assert model_outputs() == about(then["models"])


def test_a_half_done_run_ends_as_it_would_have(charbert, then, grappler):
    assert "Resuming from step 6" in charbert("pretrain", **COMMANDS["pretrain"]).err
    assert read("pretraining/results.json")["held_out"] == about(then["held_out"])


def test_a_study_gives_the_same_report_without_running_again(charbert, then):
    assert "Fine-tuning" not in charbert("study", **COMMANDS["study"]).err
    assert study_outputs() == about(then["study"])


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("records/manifest.json", "prepare"),
        ("records/manifest.json", "pretrain"),
        ("pretraining/flags.json", "pretrain"),
        ("pretraining/checkpoints/*.safetensors", "pretrain"),
        ("character/config.json", "embed"),
        ("study/study.json", "study"),
        ("study/study.json", "report"),
        ("study/answer_key.json", "report"),
        ("study/runs/*/*/results.json", "report"),
    ],
)
def test_a_newer_format_is_refused_and_left_as_it_is(charbert, then, pattern, command):
    path = next(Path().glob(pattern))
    if path.suffix == ".json":
        path.write_text(json.dumps(read(path) | {"format_version": 99}))
    else:
        arrays, metadata = read_tensors(path)
        safetensors.numpy.save_file(arrays, path, metadata | {"format_version": "99"})
    before = path.read_bytes()
    flags = COMMANDS | {"embed": {"init_checkpoint": "character"}, "report": {"input_dir": "study"}}
    message = charbert(command, ok=False, **flags[command]).err.splitlines()[-1]
    assert message.startswith(f"error: {path}: format_version 99 is newer")
    assert message.endswith("upgrade charbert-tf")
    assert path.read_bytes() == before
