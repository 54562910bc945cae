"""Who runs in each benchmark, and the ratios that come of it. Above 1, ours is the faster."""

import dataclasses
from pathlib import Path
from typing import Any

from benchmarks.measuring import Timing, apart, require_bench_extra
from benchmarks.settings import BenchmarkSettings
from charbert_tf.errors import InputError, suggestion

Contestants = dict[str, tuple[Any, ...]]  # a name -> "module.function" and its arguments
Ratios = dict[str, float]

_TRAINED_BY_US = ("ours", "plain", "wordpiece")
_PRETRAINING_SHAPES = ((32, 128, ""), (4, 512, "_512"))  # examples, length, the suffix of their keys


def pretrain(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, *_TRAINED_BY_US, "pytorch")
    ratios: Ratios = {}
    updates: dict[str, float] = {}
    for examples, length, suffix in _PRETRAINING_SHAPES:
        work = apart("texts.for_pretraining", settings, scratch / str(length), examples, length)
        title = f"Pre-training, micro-batches of {examples} x {length}"
        timings = _train(title, "pretrain", dataclasses.replace(work, update_seconds=updates), settings)
        updates = {name: timing.figures["update s"] for name, timing in timings.items()}
        ratios |= {key + suffix: value for key, value in _training_ratios(timings).items()}
    return ratios


def finetune(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, *_TRAINED_BY_US, "pytorch")
    work = apart("texts.for_finetuning", settings)
    return _training_ratios(_train("Fine-tuning on DDI, batches of 32", "finetune", work, settings))


def predict(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, "ours", "ours_export", "wordpiece", "wordpiece_export", "pytorch", "onnx")
    work = apart("texts.for_predicting", settings)
    contestants: Contestants = {}
    for name in ("ours", "wordpiece"):
        if not settings.only or {name, f"{name}_export"} & set(settings.only):
            apart("predicting.save", work, name, scratch / name)
        contestants[name] = ("predicting.from_python", work, scratch / name)
        contestants[f"{name}_export"] = ("predicting.from_export", work, scratch / name)
    if not settings.only or "onnx" in settings.only:
        apart("rivals.save_onnx", work, scratch / "bert.onnx")
    contestants["pytorch"] = ("rivals.predict", work)
    contestants["onnx"] = ("rivals.predict_onnx", work, scratch / "bert.onnx")
    timings = _run("Predicting DDI's test set, from raw text", contestants, settings)

    ratios: Ratios = {}
    for rival in ("wordpiece", "pytorch", "onnx"):
        exported = f"{rival}_export" if rival == "wordpiece" else rival
        routes = _ratio(f"predict_vs_{rival}", timings, "ours", rival)
        routes |= _ratio(f"export_vs_{rival}", timings, "ours_export", exported)
        if routes:  # the headline is the worse of our two routes
            ratios |= {f"vs_{rival}": min(routes.values()), **routes}
    return ratios


def prepare(settings: BenchmarkSettings, scratch: Path) -> Ratios:
    _check(settings, "ours", "basic_tokenizer")
    texts, words = apart("texts.of_corpus", settings)
    contestants: Contestants = {
        "ours": ("preparing.prepare_corpus", settings, scratch, words),
        "basic_tokenizer": ("rivals.tokenize", texts, words, settings.repeats),
    }
    timings = _run("The corpus to TFRecords, on one core", contestants, settings)
    return _ratio("vs_basic_tokenizer", timings, "ours", "basic_tokenizer")


CONTESTS = {contest.__name__: contest for contest in (pretrain, finetune, predict, prepare)}


def _train(title: str, job: str, work: Any, settings: BenchmarkSettings) -> dict[str, Timing]:
    contestants: Contestants = {name: (f"training.{job}", work, name) for name in _TRAINED_BY_US}
    return _run(title, contestants | {"pytorch": (f"rivals.{job}", work)}, settings)


def _training_ratios(timings: dict[str, Timing]) -> Ratios:
    ratios: Ratios = {}
    for rival in ("plain", "wordpiece", "pytorch"):
        ratios |= _ratio(f"vs_{rival}", timings, "ours", rival)
    if ours := timings.get("ours"):
        ratios["share_of_matmul_rate"] = ours.figures["GFLOP/s"] / ours.figures["matmul GFLOP/s"]
        if plain := timings.get("plain"):
            # What vs_plain would be if both did nothing but multiply, at one rate.
            ratios["arithmetic_vs_plain"] = plain.figures["GFLOP a word"] / ours.figures["GFLOP a word"]
            ratios["memory_vs_plain"] = plain.memory / ours.memory
    return ratios


def _check(settings: BenchmarkSettings, *names: str) -> None:
    for name in settings.only:
        if name not in names:
            raise InputError(f"--only: there is no contestant {name!r}{suggestion(name, names)}")
    if {"pytorch", "onnx", "basic_tokenizer"} & set(settings.only or names):
        require_bench_extra()


def _run(title: str, contestants: Contestants, settings: BenchmarkSettings) -> dict[str, Timing]:
    print(f"{title}\n{'':<18}{'words/s':>10}{'slowest':>10}{'fastest':>10}{'start-up':>10}{'memory':>9}")
    timings = {}
    for name, call in contestants.items():
        if name in (settings.only or contestants):
            timings[name] = timing = apart(*call)
            rates = "".join(f"{r:>10,.1f}" for r in (timing.rate, min(timing.rates), max(timing.rates)))
            figures = "".join(f"  {key} {value:.3g}" for key, value in timing.figures.items())
            print(f"{name:<18}{rates}{timing.start_up:>8.1f} s{timing.memory:>6.1f} GB{figures}", flush=True)
    return timings


def _ratio(key: str, timings: dict[str, Timing], ours: str, theirs: str) -> Ratios:
    return {key: timings[ours].rate / timings[theirs].rate} if {ours, theirs} <= set(timings) else {}
