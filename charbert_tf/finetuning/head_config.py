"""Decides which head a fine-tuning run has, and whether the one that its model came with can be kept."""

import dataclasses
from typing import Any

from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.data.examples import Splits
from charbert_tf.errors import InputError
from charbert_tf.tasks.table import TASKS
from charbert_tf.tasks.task import task_class_of


def check_head_flags(task: str, flags: dict[str, Any]) -> None:
    """`flags` are the fields of HeadConfig that the user has set."""
    for name in flags:
        if name not in ("max_seq_length", *TASKS[task].task_class.flags):
            raise InputError(f"--{name} has no meaning for --task={task}")


def trained_head(model: StoredModel, source: str, task: str) -> HeadConfig | None:
    """The model's head, if it is of the kind that `task` needs."""
    head = model.fine_tuned if model.is_fine_tuned else None
    return head if head and task_class_of(head, source) is TASKS[task].task_class else None


def with_head(
    model: StoredModel, source: str, task: str, data: Splits, flags: dict[str, Any], *, do_train: bool = True
) -> StoredModel:
    """Keeps a head that was trained for the same labels and the same number of texts, and drops any other."""
    new, trained = _new_head(model, task, data), trained_head(model, source, task)
    weights = model.weights
    if trained and (trained.labels, trained.pairs) == (new.labels, new.pairs):
        head = TASKS[task].task_class.continued_head(trained, new) if do_train else trained
    elif do_train:
        head = new
        weights = {name: value for name, value in weights.items() if not name.startswith("classifier_head/")}
    else:
        has = _describe(trained) if trained else "nothing"
        raise InputError(f"--nodo_train: {source} is fine-tuned for {has}, not for {_describe(new)}")

    head = dataclasses.replace(head, **flags)
    if head.negative_label not in (None, *head.labels):
        raise InputError(f"--negative_label={head.negative_label}: the labels are {', '.join(head.labels)}")
    return dataclasses.replace(model, weights=weights, fine_tuned=head)


def _new_head(model: StoredModel, task: str, data: Splits) -> HeadConfig:
    entry = TASKS[task]
    defaults = HeadConfig(
        task,
        data.labels,
        min(entry.task_class.default_max_seq_length, model.config.max_position_embeddings),
        entry.markers,
        pairs=(data.train or data.dev or data.test)[0].text_pair is not None,
        negative_label=entry.negative_label,
    )
    return entry.task_class.new_head(defaults, data)


def _describe(head: HeadConfig) -> str:
    return f"{head.task} on {'pairs' if head.pairs else 'single texts'} ({', '.join(head.labels):.200})"
