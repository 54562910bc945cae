import shlex
from pathlib import Path

import pytest

from charbert_tf.cli import flags, training
from charbert_tf.settings.training import FinetuneSettings, PretrainSettings
from charbert_tf.training import devices


def test_many_windows_files_are_counted_and_the_next_command_can_be_pasted(charbert, tmp_path):
    for number in range(10):
        (tmp_path / f"{number}.txt").write_text("The café is shut. It was naïve.", encoding="cp1252")
    folder = tmp_path / "my $(records)"
    log = charbert("prepare", input_file=tmp_path / "*.txt", output_dir=folder, held_out_fraction=0).err
    assert log.count("is not UTF-8") == 3
    assert "warning: 7 more files were read as Windows-1252." in log
    command, *words = shlex.split(log.splitlines()[-1].partition(": charbert ")[2])
    assert (command, flags.parse(PretrainSettings, words).input_file) == ("pretrain", str(folder))


@pytest.mark.parametrize(
    ("recalls", "warns"), [([0], True), ([1, 0, 0], True), ([0.1], False), ([1, 0.1, 0], False)]
)
def test_a_model_that_finds_one_class_at_most_gets_advice(monkeypatch, caplog, recalls, warns):
    row = {"precision": 0, "recall": 0, "f1": 0, "support": 5}
    by_class = {str(number): row | {"recall": recall} for number, recall in enumerate(recalls)}
    dev = row | {"macro_f1": 0, "examples": 9, "per_class": by_class}
    monkeypatch.setattr(training, "finetune", lambda _: {"dev": dev, "kept_epoch": 1})
    training.run_finetune(FinetuneSettings(task="ner"))
    assert ("--learning_rate" in caplog.text) == warns


@pytest.mark.parametrize(("visible", "warns"), [("0", True), ("", False)])
def test_a_gpu_without_cuda_names_the_extra(monkeypatch, caplog, visible, warns):
    monkeypatch.setattr(devices, "_NVIDIA_DRIVER", Path(__file__))
    monkeypatch.setattr(devices.tf.config, "list_physical_devices", lambda _: [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    devices._explain_idle_gpu.__wrapped__()
    assert ("pip install 'charbert-tf[cuda]'" in caplog.text) == warns
