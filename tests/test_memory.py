"""Small inputs that would take gigabytes if work were sized by the longest item, or by a square."""

import dataclasses
import gzip
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from charbert_tf.batching.pipeline import padded
from charbert_tf.checkpoints.folder import read_model, write_model
from tests.processes import outcomes

# An address-space limit would count the libraries' reservations, so the resident size is watched instead.
CAPPED = """
import os, resource, threading, time
def watch():
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 2_000_000:
        time.sleep(0.05)
    os.write(2, b"OVER 2 GB")
    os._exit(99)
threading.Thread(target=watch, daemon=True).start()
"""


@pytest.fixture
def capped(start, tmp_path):
    def run(command, model, text, output="out.jsonl", name="in.txt"):
        (tmp_path / name).write_text(text)
        flags = {"init_checkpoint": model, "input_file": tmp_path / name, "output_file": tmp_path / output}
        [(code, log)] = outcomes(start(command, flags, CAPPED))
        assert code == 0, log
        return tmp_path / output, log

    return run


def test_pairs_of_a_long_text_do_not_each_carry_all_of_it(capped, ddi):
    sentence = "The dose of azolax was given to all of the patients in the ward. "
    entities = [[len(sentence) * n + 12, len(sentence) * n + 18] for n in range(150)]
    output, _ = capped(
        "predict", ddi, json.dumps({"text": sentence * 300, "entities": entities}), name="in.jsonl"
    )
    assert len(json.loads(output.read_text())["relations"]) == 150 * 149 / 2


def test_long_lines_and_one_long_word_are_embedded(capped, pretrained):
    lines = ["a b " * 14_000] * 8 + ["x" * 30_000] + ["the dose"] * 6000
    output, log = capped("embed", pretrained, "\n".join(lines), "out.npz")
    arrays = np.load(output)
    assert arrays["words"].nbytes < 100e6
    assert arrays["offsets"][8 * 28_000].tolist() == [0, 30_000]
    assert "100 characters" in log


def test_a_tagger_with_many_types_reads_a_long_text(capped, ner, tmp_path):
    model, tags = read_model(ner / "model"), ("O", *(f"{edge}-T{n:02}" for n in range(100) for edge in "BI"))
    rng, known = np.random.default_rng(0), len(model.fine_tuned.labels)
    weights = {
        name: rng.normal(size=(*value.shape[:-1], len(tags))).astype("float32")
        if value.shape[-1] == known
        else value
        for name, value in model.weights.items()
    }
    head = dataclasses.replace(model.fine_tuned, labels=tags)
    write_model(dataclasses.replace(model, weights=weights, fine_tuned=head), tmp_path / "model")
    output, _ = capped("predict", tmp_path / "model", "the dose was given " * 55_000)
    assert "entities" in json.loads(output.read_text())


def test_an_export_refuses_outputs_that_are_mostly_padding():
    rows = tf.RaggedTensor.from_row_lengths(tf.zeros([50_127, 128]), [50_000] + [1] * 127)
    with pytest.raises(tf.errors.InvalidArgumentError, match="send long texts on their own"):
        padded(rows, 0.0)


def test_a_file_that_unpacks_to_far_more_is_refused(charbert, tmp_path):
    (tmp_path / "train.tsv.gz").write_bytes(gzip.compress(b"a " * 500_000 + b"\tb\n") * 1100)
    flags = {"task": "classification", "data_dir": tmp_path, "model": "tiny", "output_dir": tmp_path / "run"}
    assert "unpack" in charbert("finetune", ok=False, **flags).err


@pytest.mark.parametrize("size", ["hidden_size", "intermediate_size", "num_hidden_layers"])
def test_a_config_far_above_its_weights_is_refused_before_it_is_built(charbert, pretrained, tmp_path, size):
    config = shutil.copytree(pretrained / "model", tmp_path / "model") / "config.json"
    config.write_text(config.read_text().replace(f'"{size}": ', f'"{size}": 640000'))
    refused = charbert("convert", ok=False, init_checkpoint=config.parent, output_dir=tmp_path / "out")
    assert "config.json" in refused.err
