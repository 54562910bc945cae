"""The head that each task has."""

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import load_weights
from charbert_tf.errors import InputError
from charbert_tf.settings.task_table import TASKS
from charbert_tf.tasks.classification import Classification
from charbert_tf.tasks.question_answering import QuestionAnswering
from charbert_tf.tasks.regression import Regression
from charbert_tf.tasks.tagging import Tagging
from charbert_tf.tasks.task import Task

_KINDS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "tagging": Tagging,
    "answering": QuestionAnswering,
}


def kind_of(task: str) -> type[Task]:
    return _KINDS[TASKS[task].kind]


def load_task(model: StoredModel, source: str) -> Task:
    if not (model.fine_tuned and model.is_fine_tuned):
        raise InputError(f"{source} has no trained head to predict with; `charbert finetune` trains one")
    predictor = kind_of(model.fine_tuned.task)(model)
    load_weights(predictor.network, model.weights, source)
    return predictor
