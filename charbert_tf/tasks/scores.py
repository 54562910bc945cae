"""Predictions -> the scores of their kind of task, for one model and for an ensemble alike."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from charbert_tf.data.examples import Example
from charbert_tf.settings.task_table import TASKS
from charbert_tf.tasks.metrics import correlations, entity_scores, label_scores
from charbert_tf.tasks.question_answering import answer_scores

Prediction: TypeAlias = dict[str, Any]  # of one example, as JSON has it


def task_scores(
    task: str,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    labels: Sequence[str],
    negative_label: str | None,
    missed: Sequence[str],
) -> dict[str, Any]:
    """`missed` holds the labels of gold items that no example stands for."""

    def predicted(field: str) -> list[Any]:
        return [row[field] for row in predictions]

    match TASKS[task].kind:
        case "classification":
            gold = [example.label or "" for example in examples]
            return label_scores(gold, predicted("label"), labels, negative_label, missed)
        case "tagging":
            return entity_scores([example.tags or () for example in examples], predicted("tags"))
        case "regression":
            return correlations([example.score or 0.0 for example in examples], predicted("score"))
        case _:
            accepted = [[answer.text for answer in example.answers or ()] for example in examples]
            return answer_scores(accepted, predicted("answer"))
