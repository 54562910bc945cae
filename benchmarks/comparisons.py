"""The systems in each benchmark, and the ratios of their speeds. Above 1, ours is faster."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measuring import LATENCY, Timing, in_subprocess, require_bench_extra
from benchmarks.settings import BenchmarkSettings
from charbert_tf.errors import InputError, suggestion

Systems = dict[str, tuple[Any, ...]]  # a name -> "module.function" and its arguments
Timings = dict[str, Timing]  # of one run, by system
Ratios = dict[str, float]

_TRAINED_BY_US = ("ours", "plain", "wordpiece")
_MODERNBERTS = ("modernbert", "modernbert_graft", "modernbert_pytorch")
_OUR_ROUTES = ("ours", "ours_export", "ours_onnx", "ours_int8")
_WORDPIECE_ROUTES = ("wordpiece", "wordpiece_export")
_NEED_BENCH_EXTRA = {"pytorch", "onnx", "onnx_int8", "basic_tokenizer", "modernbert_pytorch"}
_PRETRAINING_SHAPES = ((32, 128, ""), (4, 512, "_512"))  # examples, length, the suffix of their keys


def pretrain(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, *_TRAINED_BY_US, "pytorch")
    ratios: Ratios = {}
    updates: dict[str, float] = {}
    for examples, length, suffix in _PRETRAINING_SHAPES:
        if settings.max_seq_length not in (None, length):
            continue
        workload = in_subprocess("texts.for_pretraining", settings, scratch / str(length), examples, length)
        title = f"Pre-training, micro-batches of {examples} x {length}"
        runs = _train(title, "pretrain", dataclasses.replace(workload, update_seconds=updates), settings)
        updates = {name: timing.metrics["update s"] for name, timing in runs[0].items()}
        ratios |= _ranges(_training_ratios, runs, suffix)
    return ratios


def finetune(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, *_TRAINED_BY_US, "pytorch")
    workload = in_subprocess("texts.for_finetuning", settings)
    return _ranges(
        _training_ratios, _train("Fine-tuning on DDI, batches of 32", "finetune", workload, settings)
    )


def predict(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, *_OUR_ROUTES, *_WORDPIECE_ROUTES, "pytorch", "onnx", "onnx_int8", *_MODERNBERTS)
    workload = in_subprocess("texts.for_predicting", settings)
    systems: Systems = {}
    for name, routes in (("ours", _OUR_ROUTES), ("wordpiece", _WORDPIECE_ROUTES)):
        if _wants(settings, *routes):
            in_subprocess(
                "predicting.save", workload, name, scratch / name, _wants(settings, f"{name}_export")
            )
        systems[name] = ("predicting.from_python", workload, scratch / name)
        systems[f"{name}_export"] = ("predicting.from_export", workload, scratch / name)
    if _wants(settings, "onnx", "onnx_int8"):
        in_subprocess("baselines.save_onnx", workload, scratch / "bert.onnx", scratch / "int8.onnx")
    systems |= {
        "ours_onnx": ("predicting.from_python", workload, scratch / "ours", "onnx"),
        "ours_int8": ("predicting.from_python", workload, scratch / "ours", "onnx", True),
        "onnx_int8": ("baselines.predict_onnx", workload, scratch / "int8.onnx"),
        "onnx": ("baselines.predict_onnx", workload, scratch / "bert.onnx"),
        "pytorch": ("baselines.predict", workload),
    }
    if settings.model == "base" or set(settings.only) & set(_MODERNBERTS):  # it has its own size
        systems |= _modernberts(settings, workload, scratch)
    return _ranges(_prediction_ratios, _run("Predicting DDI's test set, from raw text", systems, settings))


def _modernberts(settings: BenchmarkSettings, workload: Any, scratch: Path) -> Systems:
    systems: Systems = {}
    for name in _MODERNBERTS[:2]:
        if _wants(settings, name):
            in_subprocess("predicting.save_modernbert", workload, settings.modernbert, name, scratch / name)
        systems[name] = ("predicting.from_python", workload, scratch / name)
    return systems | {"modernbert_pytorch": ("baselines.predict_modernbert", workload, settings.modernbert)}


def prepare(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, "ours", "basic_tokenizer")
    texts, words = in_subprocess("texts.of_corpus", settings)
    systems: Systems = {
        "ours": ("preparing.prepare_corpus", settings, words),
        "basic_tokenizer": ("baselines.tokenize", texts, words, settings.repeats),
    }
    runs = _run("The corpus to TFRecords, on one core", systems, settings)
    return _ranges(lambda timings: _ratio("vs_basic_tokenizer", timings, "ours", "basic_tokenizer"), runs)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (pretrain, finetune, predict, prepare)}


def _train(title: str, job: str, workload: Any, settings: BenchmarkSettings) -> list[Timings]:
    systems: Systems = {name: (f"training.{job}", workload, name) for name in _TRAINED_BY_US}
    return _run(title, systems | {"pytorch": (f"baselines.{job}", workload)}, settings)


def _training_ratios(timings: Timings) -> Ratios:
    ratios: Ratios = {}
    for baseline in ("plain", "wordpiece", "pytorch"):
        ratios |= _ratio(f"vs_{baseline}", timings, "ours", baseline)
    if ours := timings.get("ours"):
        ratios["share_of_matmul_rate"] = ours.metrics["GFLOP/s"] / ours.metrics["matmul GFLOP/s"]
        # What a ratio would be if both spent all their time on matrix products, at the same rate.
        for name in ("plain", "wordpiece"):
            if name in timings:
                ratios[f"arithmetic_vs_{name}"] = (
                    timings[name].metrics["GFLOP a word"] / ours.metrics["GFLOP a word"]
                )
        if plain := timings.get("plain"):
            ratios["memory_vs_plain"] = plain.memory / ours.memory
    return ratios


def _prediction_ratios(timings: Timings) -> Ratios:
    ratios: Ratios = {}
    for baseline in ("wordpiece", "pytorch", "onnx"):
        exported = f"{baseline}_export" if baseline == "wordpiece" else baseline
        routes = _ratio(f"predict_vs_{baseline}", timings, "ours", baseline)
        routes |= _ratio(f"export_vs_{baseline}", timings, "ours_export", exported)
        if routes:  # report the worse of `predict` and the export
            ratios |= {f"vs_{baseline}": min(routes.values()), **routes}
    for ours in _MODERNBERTS[:2]:
        ratios |= _ratio(f"{ours}_vs_pytorch", timings, ours, "modernbert_pytorch")
    ratios |= _ratio("onnx_vs_onnx", timings, "ours_onnx", "onnx")
    ratios |= _ratio("int8_vs_onnx_int8", timings, "ours_int8", "onnx_int8")
    for key, ours, theirs in (
        ("latency_vs_onnx", "ours", "onnx"),
        ("int8_latency_vs_onnx_int8", "ours_int8", "onnx_int8"),
    ):
        if {ours, theirs} <= set(timings):
            ratios[key] = timings[theirs].metrics[LATENCY] / timings[ours].metrics[LATENCY]
    return ratios


def _ranges(ratios_of: Callable[[Timings], Ratios], runs: list[Timings], suffix: str = "") -> Ratios:
    """A ratio compares systems within a run. KEY has the lowest of the runs, and KEY_high the highest."""
    each, ranges = [ratios_of(timings) for timings in runs], {}
    for key in each[0]:
        ranges[key + suffix] = min(ratios[key] for ratios in each)
        if len(runs) > 1:
            ranges[f"{key}{suffix}_high"] = max(ratios[key] for ratios in each)
    return ranges


def _wants(settings: BenchmarkSettings, *names: str) -> bool:
    return not settings.only or bool(set(names) & set(settings.only))


def _check(settings: BenchmarkSettings, *names: str) -> None:
    for name in settings.only:
        if name not in names:
            raise InputError(f"--only: there is no system {name!r}{suggestion(name, names)}")
    if _NEED_BENCH_EXTRA & set(settings.only or names):
        require_bench_extra()


def _run(title: str, systems: Systems, settings: BenchmarkSettings) -> list[Timings]:
    """Every other run takes the systems in reverse, so that a machine's drift hits them alike."""
    print(f"{title}\n{'':<20}{'words/s':>10}{'slowest':>10}{'fastest':>10}{'start-up':>10}{'memory':>9}")
    names, runs = [name for name in systems if _wants(settings, name)], []
    for run in range(settings.runs):
        timings = {}
        for name in names[::-1] if run % 2 else names:
            timings[name] = timing = in_subprocess(*systems[name])
            rates = "".join(f"{r:>10,.1f}" for r in (timing.rate, min(timing.rates), max(timing.rates)))
            metrics = "".join(f"  {key} {value:.3g}" for key, value in timing.metrics.items())
            print(f"{name:<20}{rates}{timing.start_up:>8.1f} s{timing.memory:>6.1f} GB{metrics}", flush=True)
        runs.append(timings)
    return runs


def _ratio(key: str, timings: Timings, ours: str, theirs: str) -> Ratios:
    return {key: timings[ours].rate / timings[theirs].rate} if {ours, theirs} <= set(timings) else {}
