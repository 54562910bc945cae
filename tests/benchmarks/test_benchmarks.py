"""That the benchmarks run and count rightly. Nothing here depends on how fast the machine is."""

import json
import time

import pytest
import tensorflow as tf
from tensorflow.python.profiler import model_analyzer, option_builder

from benchmarks import arithmetic, comparisons
from benchmarks.__main__ import dispatch
from benchmarks.arithmetic import training_operations
from benchmarks.measuring import Timing, _call, pretraining_timing
from charbert_tf.batching.batches import Batcher, Layout
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.errors import InputError
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.modeling.heads import Classifier
from charbert_tf.text.vocabulary import Vocabulary
from tests.trained import MICRO


def test_the_warm_up_is_left_out_and_a_micro_batch_pays_an_eighth_of_an_update(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])

    def spend(seconds):
        clock[0] += seconds
        return 600

    timing = pretraining_timing(lambda trial: spend([99, 1, 2, 5][trial]), lambda: spend(8), trials=4)
    assert (timing.rates, timing.rate) == ([300, 200, 100], 200)


@pytest.mark.parametrize(
    ("fast", "pieces"), [(True, None), (False, None), (True, ["[UNK]", "[CLS]", "[SEP]"])]
)
def test_operations_are_counted_as_tensorflows_profiler_counts_them(fast, pieces):
    sizes = {"num_hidden_layers": 2, "num_highway_layers": 1, "wordpiece_vocab_size": pieces and len(pieces)}
    config = ModelConfig(**MICRO | sizes)
    network = Classifier(config, 2)
    tokens = tf.ragged.constant([["[CLS]", "a", "hepatomegaly", "[SEP]"], ["[CLS]", "b"]])
    inputs = Batcher(config, pieces and Vocabulary(pieces), Layout(fast))(tokens)
    graph = tf.function(network).get_concrete_function(inputs).graph
    options = option_builder.ProfileOptionBuilder.float_operation() | {"output": "none"}
    options["account_type_regexes"] = ["MatMul", "BatchMatMul.*", "Conv2D", "Einsum"]
    forward = model_analyzer.profile(graph, options=options).total_float_ops
    assert training_operations(network, inputs) == pytest.approx(3 * forward, rel=0.03)  # less the heads


def test_the_last_line_has_the_ratios_of_the_table(tmp_path, micro, wordpieces, capsys, monkeypatch):
    # In this process, which spares importing TensorFlow three times.
    monkeypatch.setattr(
        comparisons, "in_subprocess", lambda name, *arguments: _call(name, arguments, time.time())
    )
    monkeypatch.setattr(arithmetic, "_MATMUL_SHAPE", (64, 64, 64))
    (tmp_path / "ddi").symlink_to(SAMPLE_DIR)
    flags = {"data_dir": tmp_path, "model": micro, "vocab_file": wordpieces, "only": "ours,wordpiece"}
    dispatch(["finetune", *(f"--{name}={value}" for name, value in flags.items())])
    *_, ours, theirs, last = capsys.readouterr().out.splitlines()
    rates = [float(row.split()[1].replace(",", "")) for row in (ours, theirs)]
    assert json.loads(last)["vs_wordpiece"] == pytest.approx(rates[0] / rates[1], rel=0.01)


def test_runs_alternate_and_a_ratio_is_the_range_of_its_runs(monkeypatch, capsys):
    started, seconds = [], iter([1, 2, 6, 2, 1, 4])

    def timed(name, *_):
        if name == "texts.of_corpus":
            return [], 0
        started.append(name.partition(".")[0])
        return Timing([(100, next(seconds))], 0)

    monkeypatch.setattr(comparisons, "in_subprocess", timed)
    monkeypatch.setattr(comparisons, "require_bench_extra", lambda: None)
    dispatch(["prepare", "--data_dir=.", "--runs=3"])
    assert started == ["preparing", "baselines", "baselines", "preparing", "preparing", "baselines"]
    last = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert last == {"vs_basic_tokenizer": 2, "vs_basic_tokenizer_high": 4}


def test_a_mistyped_name_gets_a_suggestion():
    for arguments in (["pretrian", "--data_dir=."], ["prepare", "--data_dir=.", "--only=our"]):
        with pytest.raises(InputError, match=r"mean (pretrain|ours)"):
            dispatch(arguments)
