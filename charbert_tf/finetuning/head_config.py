"""Decides what head a fine-tuning run has, and whether the one that its model came with can stay."""

import dataclasses
import statistics

from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.data.examples import Splits
from charbert_tf.errors import InputError
from charbert_tf.settings.task_table import TASKS
from charbert_tf.settings.training import FinetuneSettings
from charbert_tf.tasks.kinds import kind_of

_SET_BY_FLAGS = (
    "max_seq_length",
    "negative_label",
    "doc_stride",
    "max_answer_length",
    "null_score_diff_threshold",
)


def trained_head(model: StoredModel, task: str) -> HeadConfig | None:
    """The model's head, if it is of the kind that `task` has."""
    head = model.fine_tuned if model.is_fine_tuned else None
    return head if head and TASKS[head.task].kind == TASKS[task].kind else None


def with_head(model: StoredModel, source: str, data: Splits, settings: FinetuneSettings) -> StoredModel:
    """Keeps a head that was trained for the same labels and shape of example, and leaves any other behind."""
    wanted, earlier = _new_head(model, data, settings), trained_head(model, settings.task)
    weights = model.weights
    if earlier and (earlier.labels, earlier.pairs) == (wanted.labels, wanted.pairs):
        if earlier.task == settings.task or not settings.do_train:
            head = earlier
        else:
            head = dataclasses.replace(wanted, score_scale=earlier.score_scale)
        if settings.do_train and head.null_score_diff_threshold is None:
            head = dataclasses.replace(head, null_score_diff_threshold=wanted.null_score_diff_threshold)
    elif settings.do_train:
        head = wanted
        weights = {name: value for name, value in weights.items() if not name.startswith("classifier_head/")}
    else:
        trained = _describe(earlier) if earlier else "nothing"
        raise InputError(f"--nodo_train: {source} is fine-tuned for {trained}, not for {_describe(wanted)}")

    given = {name: value for name in _SET_BY_FLAGS if (value := getattr(settings, name)) is not None}
    head = dataclasses.replace(head, **given)
    if head.negative_label not in (None, *head.labels):
        raise InputError(f"--negative_label={head.negative_label}: the labels are {', '.join(head.labels)}")
    return dataclasses.replace(model, weights=weights, fine_tuned=head)


def _new_head(model: StoredModel, data: Splits, settings: FinetuneSettings) -> HeadConfig:
    entry = TASKS[settings.task]
    scores = [example.score for example in data.train if example.score is not None] or [0.0]
    return HeadConfig(
        settings.task,
        kind_of(settings.task).outputs or data.labels,
        min(entry.max_seq_length, model.config.max_position_embeddings),
        entry.markers,
        pairs=(data.train or data.dev or data.test)[0].text_pair is not None,
        negative_label=entry.negative_label,
        score_scale=(statistics.fmean(scores), statistics.pstdev(scores) or 1.0),
        null_score_diff_threshold=0.0 if any(example.answers == () for example in data.train) else None,
    )


def _describe(head: HeadConfig) -> str:
    return f"{head.task} on {'pairs' if head.pairs else 'single texts'} ({', '.join(head.labels):.200})"
