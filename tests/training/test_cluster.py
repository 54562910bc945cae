"""Several devices, and several processes on loopback."""

import itertools
import json
import re
import socket
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from charbert_tf.checkpoints.folder import read_model
from charbert_tf.checkpoints.weights import load_weights
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.pretraining.records import open_prepared, shuffled_batches
from charbert_tf.tasks.classification import Classification
from charbert_tf.training import cluster
from charbert_tf.training.cluster import Cluster, find_cluster
from charbert_tf.training.devices import find_hardware
from tests.processes import outcomes
from tests.runs import assert_same_weights

KEY_BIAS = "backbone/layer_0/key/bias"  # its true gradient is 0, so it follows the rounding

# Logs a hash of each record that a worker trains on, and any file that it writes.
WATCHED = """
import os, sys
from charbert_tf.startup import start_tensorflow
start_tensorflow()
import tensorflow as tf
from charbert_tf.pretraining.objective import PretrainingObjective
from charbert_tf.training.monitor import Monitor
examples, batch, updated = PretrainingObjective.examples, PretrainingObjective.batch, Monitor.updated
def with_records(self, drawn, step):
    marks = {{}} if step is None else {{"mark": tf.strings.to_hash_bucket_fast(drawn, 2**62)}}
    return examples(self, drawn, step) | marks
def noting(self, rows, layout):
    if "mark" in rows:
        tf.print(rows["mark"], summarize=-1, output_stream="file://{log}")
    return batch(self, rows, layout)
from tensorflow.python.framework import func_graph
traces, create = [], func_graph.FuncGraph.__init__
func_graph.FuncGraph.__init__ = lambda *given, **options: traces.append(1) or create(*given, **options)
def dying(self, step, *more, **options):
    print("TRACED", step, len(traces))
    if step == {dies_at}:
        os.kill(os.getpid(), 9)
    updated(self, step, *more, **options)
PretrainingObjective.examples, PretrainingObjective.batch, Monitor.updated = with_records, noting, dying
def audit(event, arguments):
    is_write = event in ("os.rename", "os.mkdir") or (event == "open" and arguments[2] & os.O_ACCMODE)
    if is_write and "{folder}" in str(arguments[0]):
        print("WROTE", arguments[0])
sys.addaudithook(audit)
"""


def two_workers():
    with socket.socket() as one, socket.socket() as other:
        for each in (one, other):
            each.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, other)]
    configs = [{"cluster": {"worker": addresses}, "task": {"type": "worker", "index": i}} for i in range(2)]
    return [{"TF_CONFIG": json.dumps(config)} for config in configs]


@pytest.fixture
def dead_proxy():
    """The variables that name a proxy, on a port of ours that accepts nothing."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        yield {"https_proxy": url, "http_proxy": url, "grpc_proxy": url, "no_proxy": "", "no_grpc_proxy": ""}


def test_two_workers_behind_a_proxy_survive_a_kill_and_give_the_weights_of_one_process(
    charbert, start, pretraining_flags, records, dead_proxy, tmp_path
):
    shards = open_prepared(records).manifest.train_shards
    steps = sum(shards.values()) // 16  # one epoch
    flags = pretraining_flags | {
        "num_train_steps": steps,
        "save_checkpoints_steps": 8,
        "learning_rate": 0.005,
    }
    folder = tmp_path / "cluster"

    def run(name, second_dies_at, grappler=False):
        workers = []
        for index, environment in enumerate(two_workers()):
            first = WATCHED.format(
                log=tmp_path / f"{name}{index}", dies_at=index * second_dies_at, folder=folder
            )
            workers.append(
                start("pretrain", flags | {"output_dir": folder}, first, environment | dead_proxy, grappler)
            )
        return outcomes(*workers)

    (code, chief), (other_code, _) = run("first", second_dies_at=12)
    assert (code, other_code) == (1, -9), chief
    assert "error: another worker has stopped" in chief
    (code, chief), (other_code, other) = run("second", second_dies_at=0, grappler=True)
    assert (code, other_code) == (0, 0), chief + other
    assert "Resuming from step 8" in chief
    traced = re.findall(r"TRACED \d+ (\d+)", other)  # the chief also traces its evaluation
    assert len(traced) == steps - 8 > 2
    assert len(set(traced)) == 1
    assert "WROTE" in chief
    assert "WROTE" not in other
    assert len(list((folder / "tensorboard").iterdir())) == 2  # the chief's, from each start

    # Between them the workers take each record of the epoch once, and after the restart only what was left.
    epoch = itertools.islice(shuffled_batches(records, shards, 16, 12345, 0), steps)
    marks = [str(mark) for batch in epoch for mark in tf.strings.to_hash_bucket_fast(batch, 2**62).numpy()]
    taken = {path.name: Counter(re.findall(r"\d+", path.read_text())) for path in tmp_path.glob("*[01]")}
    assert taken["second0"].total() == taken["second1"].total()
    assert taken["second0"] + taken["second1"] == Counter(marks[8 * 16 :])
    assert Counter(marks[: 8 * 16]) <= taken["first0"] + taken["first1"] <= Counter(marks)

    charbert("pretrain", output_dir=tmp_path / "alone", num_devices=2, **flags)  # so that dropout is alike
    assert_same_weights(folder, tmp_path / "alone", but=[KEY_BIAS])


def test_a_worker_names_the_peers_it_cannot_reach_and_gives_up(monkeypatch, caplog):
    monkeypatch.setattr(cluster, "_SECONDS_BETWEEN_WARNINGS", 0.3)
    own = json.loads(two_workers()[0]["TF_CONFIG"])["cluster"]["worker"][0]
    with socket.create_server(("127.0.0.1", 0)) as up, socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        there, absent = (f"127.0.0.1:{each.getsockname()[1]}" for each in (up, down))
        with pytest.raises(
            InputError, match=rf"gave up after 1 s: cannot reach {absent} \(Connection refused\)\. "
        ):
            Cluster((own, there, absent), 0).join(1)
        with pytest.raises(InputError, match="cannot listen on port"):
            Cluster((there, absent), 0).join(1)
    assert f"cannot reach {absent} (Connection refused); waiting" in caplog.text
    assert there not in caplog.text


def test_a_signal_to_one_worker_stops_both_at_their_next_sync(start, pretraining_flags, tmp_path):
    flags = pretraining_flags | {
        "output_dir": tmp_path,
        "num_train_steps": 500,
        "save_checkpoints_steps": 500,
    }
    counting = """
import os
from charbert_tf.training.devices import Hardware
from charbert_tf.training.monitor import Monitor
gather, updated = Hardware._all_gather, Monitor.updated
Hardware._all_gather = lambda *given: print("GATHER", flush=True) or gather(*given)
def signalling(self, step, *more, **options):
    if step == {}:
        os.kill(os.getpid(), 15)
    updated(self, step, *more, **options)
Monitor.updated = signalling
"""
    flags["num_accumulation_steps"] = 2
    workers = [
        start("pretrain", flags, counting.format(13 * i), each) for i, each in enumerate(two_workers())
    ]
    (code, chief), (other_code, other) = outcomes(*workers)
    assert (code, other_code) == (130, 130), chief + other
    assert "Stopped and saved at step 20" in chief
    assert chief.count("GATHER") == 4  # at the start, at steps 10 and 20, and after saving


def test_the_workers_are_found_from_slurm(monkeypatch):
    variables = {"SLURM_JOB_ID": "701", "SLURM_STEP_NUM_TASKS": "3", "SLURM_STEP_NODELIST": "gpu[9-11]",
                 "SLURM_STEP_TASKS_PER_NODE": "1(x3)", "SLURM_PROCID": "0", "SLURM_LOCALID": "0",
                 "SLURMD_NODENAME": "gpu9", "TF_CONFIG": ""}  # fmt: skip
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert find_cluster() == Cluster(("gpu10:20016", "gpu11:20016", "gpu9:20016"), 2)
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "1")
    assert find_cluster() is None


def test_a_chief_comes_first_and_an_invalid_tf_config_is_refused(monkeypatch):
    config = {"cluster": {"worker": ["b:1"], "chief": ["a:1"]}, "task": {"type": "worker", "index": 0}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert find_cluster() == Cluster(("a:1", "b:1"), 1)
    for text in ("{", "[]", json.dumps(config | {"task": {"type": "worker", "index": 1}})):
        monkeypatch.setenv("TF_CONFIG", text)
        with pytest.raises(InputError, match="TF_CONFIG must list"):
            find_cluster()


def test_fine_tuning_on_two_devices_with_uneven_last_batches_matches_one_device(
    charbert, ddi_flags, tmp_path
):
    # 400 pairs leave a last batch of one, and 80 leave three batches to score, the last of 20.
    flags = ddi_flags | {"train_batch_size": 57, "eval_batch_size": 30, "num_train_epochs": 1, "dropout": 0}
    for devices in (1, 2):
        charbert(
            "finetune",
            "--nodo_predict",
            "--nodo_export",
            output_dir=tmp_path / str(devices),
            num_devices=devices,
            **flags,
        )
    assert_same_weights(tmp_path / "1", tmp_path / "2", but=[KEY_BIAS])
    one, two = (json.loads((tmp_path / run / "results.json").read_text())["evaluations"][0] for run in "12")
    assert one == pytest.approx(two, abs=1e-4)


def test_each_device_scores_its_batches_with_its_own_copy_of_the_weights(ddi):
    hardware, model = find_hardware(2), read_model(ddi / "model")
    with hardware.building(0):
        task = Classification(model)
    load_weights(task.network, model.weights, "")
    bias = hardware.strategy.experimental_local_results(task.network.head.logits.bias.value)[1]
    bias.assign(tf.one_hot(2, 5) * 1000)
    with hardware.strategy.scope():
        rows = task.predict_all([Example("", "a text")] * 5, 2)
    probabilities = [row["probabilities"][task.labels[2]] for row in rows]
    assert np.equal(probabilities, 1).tolist() == [False, False, True, True, False]
