"""Times `predict` and the export, from raw text to labels."""

import dataclasses
from pathlib import Path

import tensorflow as tf

import charbert_tf
from benchmarks import models
from benchmarks.measuring import Timing, time_predictions
from benchmarks.workloads import DdiWorkload
from charbert_tf.checkpoints.folder import write_model
from charbert_tf.checkpoints.weights import weights_of
from charbert_tf.inference.batching import batches
from charbert_tf.inference.export import SIGNATURE, export_model
from charbert_tf.tasks.table import TASKS

_TEXTS_PER_REQUEST = 32


def save(workload: DdiWorkload, system: str, folder: Path) -> None:
    model = models.classifier(workload, system, workload.longest)
    task = TASKS["ddi"].task_class(model)
    write_model(dataclasses.replace(model, weights=weights_of(task.network)), folder / "model")
    export_model(task, folder / "export")


def from_python(workload: DdiWorkload, folder: Path) -> Timing:
    return time_predictions(charbert_tf.load(folder / "model").predict, workload)


def from_export(workload: DdiWorkload, folder: Path) -> Timing:
    loaded = tf.saved_model.load(str(folder / "export"))

    def predict(texts: list[str]) -> list[bytes]:
        serve = loaded.signatures[SIGNATURE]
        requests = (tf.constant(batch) for batch in batches(texts, _TEXTS_PER_REQUEST))
        return [label for request in requests for label in serve(text=request)["label"].numpy()]

    return time_predictions(predict, workload)
