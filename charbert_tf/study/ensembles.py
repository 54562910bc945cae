"""Joins the predictions of several seeds into one, and scores that."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from charbert_tf.settings.task_table import TASKS
from charbert_tf.tasks.answer_metrics import answer_scores
from charbert_tf.tasks.metrics import correlations, entity_scores, label_scores, spans
from charbert_tf.training.answer_key import AnswerKey

Row = dict[str, Any]  # one example's prediction


def leave_one_out(by_seed: Sequence[Sequence[Row]], key: AnswerKey) -> list[float]:
    """For each seed, the score of all the others together."""
    task = TASKS[key.task]
    vote = VOTES[task.kind]
    teams = ([*by_seed[:left_out], *by_seed[left_out + 1 :]] for left_out in range(len(by_seed)))
    return [_scores([vote(rows) for rows in zip(*team, strict=True)], key)[task.best_by] for team in teams]


def _label(rows: Sequence[Row]) -> str:
    """The commonest. A tie goes to the higher mean probability, and then to the first in the alphabet."""
    votes = Counter(row["label"] for row in rows)
    return str(
        max(sorted(votes), key=lambda label: (votes[label], sum(r["probabilities"][label] for r in rows)))
    )


def _tags(rows: Sequence[Row]) -> list[str]:
    """The entities that more than half have found. No seed's overlap, so two such never do."""
    tags = ["O"] * len(rows[0]["tags"])
    for (kind, start, end), votes in Counter(span for row in rows for span in spans(row["tags"])).items():
        if 2 * votes > len(rows):
            tags[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    return tags


def _score(rows: Sequence[Row]) -> float:
    return statistics.fmean(row["score"] for row in rows)


def _answer(rows: Sequence[Row]) -> str:
    """The commonest. A tie goes to the seed that is surest."""
    votes = Counter(row["answer"] for row in rows)
    return str(max(rows, key=lambda row: (votes[row["answer"]], sureness(row)))["answer"])


def sureness(answer: Row) -> float:
    """An answer's score is its best span's lead over giving none."""
    return float(answer["score"] if answer["answer"] else -answer["score"])


VOTES: dict[str, Callable[[Sequence[Row]], Any]] = {
    "classification": _label,
    "tagging": _tags,
    "regression": _score,
    "answering": _answer,
}


def _scores(voted: list[Any], key: AnswerKey) -> dict[str, Any]:
    match TASKS[key.task].kind:
        case "classification":
            return label_scores(
                [e.label or "" for e in key.examples], voted, key.labels, key.negative_label, key.missed
            )
        case "tagging":
            return entity_scores([e.tags or () for e in key.examples], voted)
        case "regression":
            return correlations([e.score or 0.0 for e in key.examples], voted)
        case _:
            return answer_scores([[answer.text for answer in e.answers or ()] for e in key.examples], voted)
