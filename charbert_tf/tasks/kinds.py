"""The head that each task has."""

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import load_weights
from charbert_tf.errors import InputError
from charbert_tf.settings.task_table import TASKS
from charbert_tf.tasks.answering import Answering
from charbert_tf.tasks.classification import Classification
from charbert_tf.tasks.predictor import Predictor
from charbert_tf.tasks.regression import Regression
from charbert_tf.tasks.tagging import Tagging

_KINDS: dict[str, type[Predictor]] = {
    "classification": Classification,
    "regression": Regression,
    "tagging": Tagging,
    "answering": Answering,
}


def kind_of(task: str) -> type[Predictor]:
    return _KINDS[TASKS[task].kind]


def trained_predictor(model: StoredModel, source: str) -> Predictor:
    if not (model.fine_tuned and model.is_fine_tuned):
        raise InputError(f"{source} has no trained head to predict with; `charbert finetune` trains one")
    predictor = kind_of(model.fine_tuned.task)(model)
    load_weights(predictor.network, model.weights, source)
    return predictor
