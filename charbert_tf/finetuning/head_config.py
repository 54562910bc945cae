"""Decides which head a fine-tuning run has, and whether the one that its model came with can be kept."""

import dataclasses
import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.data.examples import Splits
from charbert_tf.errors import InputError
from charbert_tf.modeling.heads import HEAD
from charbert_tf.tasks.loading import task_class_of
from charbert_tf.tasks.table import TASKS, TaskEntry
from charbert_tf.tasks.task import OutputLayer

log = logging.getLogger(__name__)

_Weights = dict[str, np.ndarray]


@dataclass(frozen=True)
class HeadChoice:
    """What the user has asked for."""

    task: str
    one_pass: bool = False
    flags: dict[str, Any] = field(default_factory=dict)  # the fields of HeadConfig that flags have set

    def __post_init__(self) -> None:
        if self.one_pass and not self.entry.task_class.needs_entities:
            raise InputError(f"--one_pass has no meaning for --task={self.task}")
        for name in self.flags:
            if name not in ("max_seq_length", *self.entry.task_class.flags):
                how = (
                    " with --one_pass" if self.one_pass else " without --one_pass" if self.entry.pairs else ""
                )
                known = name in self.entry.variant(True).task_class.flags or self.one_pass
                raise InputError(f"--{name} has no meaning for --task={self.task}{how if known else ''}")

    @property
    def entry(self) -> TaskEntry:
        return TASKS[self.task].variant(self.one_pass)


def trained_head(model: StoredModel, source: str, task: str) -> HeadConfig | None:
    """The model's head, if it is of the kind that `task` needs."""
    head = model.fine_tuned if model.is_fine_tuned else None
    return head if head and task_class_of(head, source).kind == TASKS[task].task_class.kind else None


def with_head(
    model: StoredModel, source: str, choice: HeadChoice, data: Splits, *, do_train: bool = True
) -> StoredModel:
    """Keeps a head that was trained for the same labels and the same inputs, and drops any other."""
    new, trained = new_head(choice, data), trained_head(model, source, choice.task)
    new = dataclasses.replace(
        new, max_seq_length=min(new.max_seq_length, model.config.max_position_embeddings)
    )
    weights = model.weights
    if trained and trained.imported and do_train:
        # The run's config is then the same whether or not the weights fit, so any run of it can be resumed.
        head, weights = new, _with_adapted_head(weights, trained, new, choice)
    elif trained and trained.imported and not new.one_pass:
        own = {
            name: getattr(trained, name) for name in ("labels", "max_seq_length", "imported", "joined_marks")
        }
        head = dataclasses.replace(new, **own)
    elif trained and _shape(trained, do_train) == _shape(new, do_train):
        head = choice.entry.task_class.continued_head(trained, new) if do_train else trained
    elif do_train:
        head = new
        weights = _without_head(weights)
    else:
        has = _describe(trained) if trained else "nothing"
        raise InputError(f"--nodo_train: {source} is fine-tuned for {has}, not for {_describe(new)}")

    if model.fine_tuned and model.is_fine_tuned and do_train:
        if any(name.startswith(HEAD) for name in weights):
            log.info("Continuing from the head of %s.", source)
        else:
            has = _describe(model.fine_tuned)
            log.info("Starting a new head: that of %s is for %s, not for %s.", source, has, _describe(head))
    for name in () if do_train else ("symmetric", "keep_entity_names"):
        if choice.flags.get(name, getattr(head, name)) != getattr(head, name):
            raise InputError(
                f"--nodo_train: {source} was trained with another --[no]{name}; leave the flag out"
            )
    head = dataclasses.replace(head, **choice.flags)
    if (
        "doc_stride" in choice.flags
        and "long_texts" in choice.entry.task_class.flags
        and head.long_texts == "cut"
    ):
        raise InputError(f"--doc_stride has no meaning for --task={choice.task} without --long_texts=windows")
    if head.negative_label not in (None, *head.labels):
        raise InputError(f"--negative_label={head.negative_label}: the labels are {', '.join(head.labels)}")
    pooling = None if do_train else model.sentence_pooling  # it was trained with the encoder as it is now
    return dataclasses.replace(model, weights=weights, fine_tuned=head, sentence_pooling=pooling)


def _without_head(weights: _Weights) -> _Weights:
    return {name: value for name, value in weights.items() if not name.startswith(HEAD)}


def _with_adapted_head(
    weights: _Weights, imported: HeadConfig, new: HeadConfig, choice: HeadChoice
) -> _Weights:
    names = [f"{HEAD}logits/{name}" for name in OutputLayer._fields]
    layer = OutputLayer(*(weights[name] for name in names))
    adapted = None if new.one_pass else choice.entry.task_class.adapted_outputs(imported, new, layer)
    return weights | dict(zip(names, adapted, strict=True)) if adapted else _without_head(weights)


def _shape(head: HeadConfig, has_training_set: bool) -> tuple[Any, ...]:
    """What must be the same for a head's weights to be of use. Entity types come from the training set."""
    return head.labels, head.pairs, head.one_pass, has_training_set and (head.entity_types, head.symmetric)


def new_head(choice: HeadChoice, data: Splits) -> HeadConfig:
    entry = choice.entry
    defaults = HeadConfig(
        choice.task,
        data.labels,
        entry.task_class.default_max_seq_length,
        entry.markers,
        pairs=(data.train or data.dev or data.test)[0].text_pair is not None,
        negative_label=entry.negative_label,
    )
    return entry.task_class.new_head(defaults, data)


def _describe(head: HeadConfig) -> str:
    inputs = "in one pass" if head.one_pass else "on pairs" if head.pairs else "on single texts"
    return f"{head.task} {inputs} ({', '.join(head.labels):.200})"
