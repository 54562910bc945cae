"""A study's output_dir: what it compares, and a fine-tuning run for each model, seed and level of noise."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.finetuning.scoring import AnswerKey, read_answer_key
from charbert_tf.io.json_files import read_jsonl, read_versioned
from charbert_tf.io.writing import write_json
from charbert_tf.training.run_folder import RunFolder, changes_since

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    model: str
    seed: int | None  # None for a model that was only scored
    noise: float = 0.0  # in all of its splits

    @property
    def model_folder(self) -> str:
        return re.sub(r"[^\w-]+", "_", self.model.casefold())[:60]


def planned_runs(models: Iterable[str], seeds: Iterable[int], flags: dict[str, Any]) -> list[Run]:
    """In the order that --run_index counts."""
    levels = flags["noise_levels"] if flags["noise_splits"] == "all" else [0.0]
    return [Run(model, seed, level) for seed, level, model in itertools.product(seeds, levels, models)]


def noisy_predictions(run: RunFolder, level: float) -> Path:
    return run.path / f"noise-{level:g}_predictions.jsonl"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    def of(self, run: Run) -> RunFolder:
        noise = f"-noise-{run.noise:g}" if run.noise else ""
        return RunFolder(self.path / "runs" / run.model_folder / f"seed-{run.seed}{noise}")

    def recorded(self) -> dict[str, Any] | None:
        path = self.path / "study.json"
        return read_versioned(path, FORMAT_VERSION) if path.exists() else None

    def check(self, flags: dict[str, Any], models: dict[str, str | None], data_sha256: str) -> None:
        if RunFolder(self.path).recorded():
            raise InputError(f"{self.path} holds a single run; choose a new --output_dir")
        if not (recorded := self.recorded()):
            return
        changes = changes_since(recorded, flags, data_sha256)
        for name, source in recorded["models"].items():
            for new in (new for new in models if Run(new, 0).model_folder == Run(name, 0).model_folder):
                if (new, models[new]) != (name, source):
                    changes.append(f"{name} was {source}, now {new} is {models[new]}")
        if changes:
            raise InputError(
                f"{self.path} holds another study ({'; '.join(changes)}); choose a new --output_dir"
            )

    def begin(
        self, flags: dict[str, Any], models: dict[str, str | None], seeds: Iterable[int], data_sha256: str
    ) -> None:
        """Models and seeds of earlier commands stay in the study."""
        recorded = self.recorded() or {"models": {}, "seeds": []}
        record = {
            "format_version": FORMAT_VERSION,
            "flags": flags,
            "data_sha256": data_sha256,
            "models": recorded["models"] | models,
            "seeds": sorted({*recorded["seeds"], *seeds}),
        }
        if record != recorded:
            write_json(self.path / "study.json", record)


@dataclass(frozen=True)
class Outcome:
    """The result of one model and seed, at one level of noise."""

    run: Run
    results: dict[str, Any]  # its run's results.json
    scores: dict[str, Any]
    path: Path

    def predictions(self, key: AnswerKey) -> list[dict[str, Any]]:
        rows = [row for _, row in read_jsonl(self.path)]
        if [row.get("id") for row in rows] != [example.id for example in key.examples]:
            raise InputError(
                f"{self.path}: these are not the predictions for the {key.split} set of this folder"
            )
        return rows


@dataclass(frozen=True)
class Outcomes:
    key: AnswerKey
    flags: dict[str, Any]
    models: dict[str, str | None]  # the source of each
    finished: list[Outcome]
    unfinished_runs: int = 0


def read_outcomes(path: Path) -> Outcomes:
    if not path.is_dir():
        raise InputError(f"{path}: no such folder")
    if not (recorded := StudyFolder(path).recorded()):
        return _of_one_run(RunFolder(path))
    key, flags = read_answer_key(path), recorded["flags"]
    runs = planned_runs(recorded["models"], recorded["seeds"], flags)
    by_run = [_outcomes(run, StudyFolder(path).of(run), key.split) for run in runs]
    finished = [outcome for outcomes in by_run for outcome in outcomes]
    if not any(outcome.run.noise == 0 for outcome in finished):
        raise InputError(f"{path}: none of its runs on clean text has finished; repeat the study's command")
    return Outcomes(key, flags, recorded["models"], finished, by_run.count([]))


def _of_one_run(folder: RunFolder) -> Outcomes:
    recorded = folder.recorded()
    if not recorded and (source := folder.results().get("scored_model")):
        return _of_model(folder, {}, source, Run(Path(source).name, seed=None))
    if not (recorded and "task" in recorded["flags"]):
        raise InputError(f"{folder.path}: this is the output_dir of neither a study nor a fine-tuning run")
    if not folder.is_finished():
        raise InputError(f"{folder.path}: the run has not finished; repeat its command")
    flags = recorded["flags"]
    name = Path(flags["init_checkpoint"] or flags["model"] or "model").name
    return _of_model(folder, flags, flags["init_checkpoint"], Run(name, flags["random_seed"]))


def _of_model(folder: RunFolder, flags: dict[str, Any], source: str | None, run: Run) -> Outcomes:
    key = read_answer_key(folder.path)
    if key.split not in folder.results():
        raise InputError(f"{folder.path}: its last evaluation had no labelled examples")
    return Outcomes(key, flags, {run.model: source}, _outcomes(run, folder, key.split))


def _outcomes(run: Run, folder: RunFolder, split: str) -> list[Outcome]:
    if not (results := folder.results()):
        return []
    own = Outcome(run, results, results[split], folder.path / f"{split}_predictions.jsonl")
    noisy = (
        Outcome(
            Run(run.model, run.seed, scores["level"]),
            results,
            scores,
            noisy_predictions(folder, scores["level"]),
        )
        for scores in results.get("noisy", ())
    )
    return [own, *noisy]
