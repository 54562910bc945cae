"""Reads what a study, or a single fine-tuning run, has found so far."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_jsonl
from charbert_tf.study.folder import Run, StudyFolder, noisy_predictions, planned_runs
from charbert_tf.training.answer_key import AnswerKey, read_answer_key
from charbert_tf.training.run_folder import RunFolder


@dataclass(frozen=True)
class Outcome:
    """Of one model, seed and level of noise."""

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
        raise InputError(f"{folder.path}: its last scoring was on no labelled examples")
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
