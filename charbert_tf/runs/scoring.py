"""Predicts the dev and test sets, and writes their predictions and scores."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from charbert_tf.data.examples import Example, Splits, fingerprint
from charbert_tf.io.json_files import read_jsonl
from charbert_tf.io.writing import json_line, write_json, write_text
from charbert_tf.progress import Progress
from charbert_tf.tasks.answering import Answering
from charbert_tf.tasks.predictor import Predictor

log = logging.getLogger(__name__)


def score_splits(predictor: Predictor, data: Splits, batch_size: int, folder: Path) -> dict[str, Any]:
    results: dict[str, Any] = {"sha256": {}}
    for split, examples in (("dev", data.dev), ("test", data.test)):
        if not examples:
            continue
        results["sha256"][split] = fingerprint(examples)
        report_cuts(predictor, split, examples)
        path = folder / f"{split}_predictions.jsonl"
        if scores := predict_and_score(predictor, examples, data.missed.get(split, ()), batch_size, path):
            results[split] = scores
        else:
            log.info("The %s set is not labelled, so it gets predictions and no score.", split)
        if isinstance(predictor, Answering):  # Google's file, for SQuAD's own script: of test, or else of dev
            write_json(folder / "predictions.json", {row["id"]: row["answer"] for _, row in read_jsonl(path)})
    if "dev" in results:
        figures = sorted((name, value) for name, value in results["dev"].items() if name != "per_class")
        write_text(
            folder / "eval_results.txt", "".join(f"eval_{name} = {value}\n" for name, value in figures)
        )
    return results


def predict_and_score(
    predictor: Predictor, examples: Sequence[Example], missed: Sequence[str], batch_size: int, path: Path
) -> dict[str, Any] | None:
    """Writes the predictions to `path`. Unlabelled examples get no score."""
    with Progress(f"Predicting {path.stem.removesuffix('_predictions')}", len(examples)) as progress:
        predictions = predictor.predict_all(examples, batch_size, progress)
    rows = ({"id": example.id, **row} for example, row in zip(examples, predictions, strict=True))
    write_text(path, "".join(map(json_line, rows)))
    return predictor.score(examples, predictions, missed) if all(e.is_labelled for e in examples) else None


def report_cuts(predictor: Predictor, split: str, examples: Sequence[Example]) -> None:
    if count := predictor.count_cut(examples):
        log.info(
            "%s %s examples are cut to fit --max_seq_length=%d", f"{count:,}", split, predictor.max_seq_length
        )
