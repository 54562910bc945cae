"""Predicts the dev and test sets, and writes their predictions and scores."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from charbert_tf.datasets.examples import Example, Splits
from charbert_tf.files.writing import json_line, write_json, write_text
from charbert_tf.progress import Progress
from charbert_tf.tasks.predictor import Predictor

log = logging.getLogger(__name__)


def score_splits(predictor: Predictor, data: Splits, batch_size: int, folder: Path) -> dict[str, Any]:
    results = {}
    for split, examples in (("dev", data.dev), ("test", data.test)):
        if not examples:
            continue
        report_cuts(predictor, split, examples)
        with Progress(f"Predicting {split}", len(examples)) as progress:
            predictions = predictor.predict_all(examples, batch_size, progress)
        rows = [{"id": example.id, **row} for example, row in zip(examples, predictions, strict=True)]
        write_text(folder / f"{split}_predictions.jsonl", "".join(map(json_line, rows)))
        if "answer" in rows[0]:  # Google's file, which SQuAD's own script reads: of test, or else of dev
            write_json(folder / "predictions.json", {row["id"]: row["answer"] for row in rows})
        if all(example.is_labelled for example in examples):
            results[split] = predictor.score(examples, predictions, data.missed.get(split, ()))
        else:
            log.info("The %s set is not labelled, so it gets predictions and no score.", split)
    if "dev" in results:
        figures = sorted((name, value) for name, value in results["dev"].items() if name != "per_class")
        write_text(
            folder / "eval_results.txt", "".join(f"eval_{name} = {value}\n" for name, value in figures)
        )
    return results


def report_cuts(predictor: Predictor, split: str, examples: Sequence[Example]) -> None:
    if count := predictor.count_cut(examples):
        log.info(
            "%s %s examples are cut to fit --max_seq_length=%d", f"{count:,}", split, predictor.max_seq_length
        )
