import re
import shlex

import pytest
import tensorflow as tf

from charbert_tf.batching.word_table import word_table
from charbert_tf.cli import doctor, flags, main
from charbert_tf.doctor import checks, sizing, trial
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.settings.training import PretrainSettings
from tests.trained import MICRO


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(trial, "_DOCUMENTS", 10)
    monkeypatch.setattr("charbert_tf.training.train_step._MIN_WEIGHTS_TO_FUSE", 0)  # as at its real size
    monkeypatch.setattr(trial, "PAPERS_VOCABULARY", 300)
    monkeypatch.setattr(checks, "read_size", lambda _: ModelConfig(**MICRO))


def only(monkeypatch, *words):
    every = checks.Checks.__iter__
    monkeypatch.setattr(
        checks.Checks, "__iter__", lambda self: (c for c in every(self) if any(w in c.name for w in words))
    )


def test_a_sound_machine_passes_every_check(charbert):
    report = charbert("doctor").out
    assert f"tensorflow {tf.__version__}" in report
    passed = re.findall(r"^ok +(.*): within", report, re.MULTILINE)
    assert len(passed) == 6
    assert {"the fast path under XLA", "2 devices against one", "an export's round trip"} < set(passed)


def test_wrong_arithmetic_fails_with_advice_and_the_other_checks_still_run(monkeypatch, capsys):
    only(monkeypatch, "reference", "against the plain")

    def mixing_words_up(*arguments):
        groups, index = word_table(*arguments)
        return groups, index[::-1]

    monkeypatch.setattr("charbert_tf.batching.batches.word_table", mixing_words_up)
    assert main.run(["doctor"]) == 1
    out, err = capsys.readouterr()
    assert re.search(r"FAILED  the reference values on CPU:0: they differ by .*\n +To try: ", out)
    assert "To try: train with --nofast_path." in out
    assert "error: 2 of 2 checks failed" in err


def test_the_largest_micro_batch_is_the_last_that_fits(charbert, monkeypatch, micro):
    only(monkeypatch)
    found = []

    def measured_once(*arguments):  # this model's rows have one length in both phases
        found.append(found[0] if found else sizing.largest_micro_batch(*arguments))
        return found[0]

    monkeypatch.setattr(doctor, "largest_micro_batch", measured_once)
    monkeypatch.setattr(sizing, "_LONG_MICRO_BATCH", 1000)
    updates = trial.Trial.updates

    def within_memory(self, batch_size, count):
        if batch_size > 4 * self.accumulation_steps:
            raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")
        return updates(self, batch_size, count)

    monkeypatch.setattr(trial.Trial, "updates", within_memory)
    report = charbert("doctor", model=micro).out
    assert "micro-batches of 4 (twice that runs out of memory)" in report
    first, second = (
        flags.parse(PretrainSettings, shlex.split(command))
        for command in re.findall("charbert pretrain (.*)", report)
    )
    assert (first.model, first.micro_batch_size, first.max_seq_length) == (str(micro), 4, 128)
    assert (second.init_checkpoint, second.max_seq_length) == (first.output_dir, 512)
    *phases, total = (float(n.replace(",", "")) for n in re.findall(r"([\d,.]+) hours", report))
    assert total == pytest.approx(sum(phases), abs=0.2)
    length, rate, hours = re.search(
        r"x (\d+) words.*?([\d,]+) words a second, ([\d,.]+) hours", report, re.S
    ).groups()
    expected = 3519 * 8192 * int(length) / float(rate.replace(",", "")) / 3600
    assert float(hours.replace(",", "")) == pytest.approx(expected, rel=0.25)  # rows are not quite full
