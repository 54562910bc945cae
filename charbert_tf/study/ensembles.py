"""Joins the predictions of several seeds into one, and scores that."""

import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from charbert_tf.finetuning.scoring import AnswerKey
from charbert_tf.settings.task_table import TASKS
from charbert_tf.tasks.metrics import spans
from charbert_tf.tasks.scores import Prediction, task_scores


def leave_one_out(by_seed: Sequence[Sequence[Prediction]], key: AnswerKey) -> list[float]:
    """For each seed, the score of all the others together."""
    task, scores = TASKS[key.task], []
    field, vote = VOTES[task.kind]
    for left_out in range(len(by_seed)):
        team = [*by_seed[:left_out], *by_seed[left_out + 1 :]]
        voted = [{field: vote(rows)} for rows in zip(*team, strict=True)]
        found = task_scores(key.task, key.examples, voted, key.labels, key.negative_label, key.missed)
        scores.append(found[task.best_by])
    return scores


def _label(rows: Sequence[Prediction]) -> str:
    """The commonest. A tie goes to the higher mean probability, and then to the first in the alphabet."""
    votes = Counter(row["label"] for row in rows)
    return str(
        max(sorted(votes), key=lambda label: (votes[label], sum(r["probabilities"][label] for r in rows)))
    )


def _tags(rows: Sequence[Prediction]) -> list[str]:
    """The entities that more than half have found. No seed's overlap, so two such never do."""
    tags = ["O"] * len(rows[0]["tags"])
    for (kind, start, end), votes in Counter(span for row in rows for span in spans(row["tags"])).items():
        if 2 * votes > len(rows):
            tags[start:end] = [f"B-{kind}"] + [f"I-{kind}"] * (end - start - 1)
    return tags


def _score(rows: Sequence[Prediction]) -> float:
    return statistics.fmean(row["score"] for row in rows)


def _answer(rows: Sequence[Prediction]) -> str:
    """The commonest. A tie goes to the seed that is surest."""
    votes = Counter(row["answer"] for row in rows)
    return str(max(rows, key=lambda row: (votes[row["answer"]], sureness(row)))["answer"])


def sureness(answer: Prediction) -> float:
    """An answer's score is its best span's lead over giving none."""
    return float(answer["score"] if answer["answer"] else -answer["score"])


# By kind of task: the field of a prediction that is voted on, and how.
VOTES: dict[str, tuple[str, Callable[[Sequence[Prediction]], Any]]] = {
    "classification": ("label", _label),
    "tagging": ("tags", _tags),
    "regression": ("score", _score),
    "answering": ("answer", _answer),
}
