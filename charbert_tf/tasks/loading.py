"""A stored model's head -> its kind of task, or that task with its weights."""

from pathlib import Path

from charbert_tf.checkpoints.folder import CONFIG_FILE, HeadConfig, StoredModel
from charbert_tf.checkpoints.weights import load_weights
from charbert_tf.errors import InputError
from charbert_tf.tasks.table import stored_task
from charbert_tf.tasks.task import Task


def task_class_of(head: HeadConfig, source: str) -> type[Task]:
    """The kind of a stored head, once its config has been checked."""
    config_file = Path(source, CONFIG_FILE)
    path = config_file if config_file.is_file() else Path(source)
    task_class = stored_task(head.task, path).variant(head.one_pass).task_class
    task_class.check_head(head, path)
    return task_class


def load_task(model: StoredModel, source: str) -> Task:
    if not (model.fine_tuned and model.is_fine_tuned):
        raise InputError(f"{source} has no trained head to predict with; `charbert finetune` trains one")
    task = task_class_of(model.fine_tuned, source)(model)
    load_weights(task.network, model.weights, source)
    return task
