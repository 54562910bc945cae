"""Where one run went wrong: its confusion matrix, and the errors that it was surest of."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from charbert_tf.data.examples import Example
from charbert_tf.finetuning.scoring import AnswerKey
from charbert_tf.settings.task_table import TASKS
from charbert_tf.study.ensembles import sureness
from charbert_tf.tasks.metrics import spans
from charbert_tf.tasks.question_answering import answer_scores
from charbert_tf.tasks.scores import Prediction

_NO_ENTITY = "(none)"
_LONGEST_QUOTE = 500


class Judgement(NamedTuple):
    """Of an example, or in tagging of a span that either side calls an entity."""

    gold: str
    predicted: str
    confidence: float  # in regression, how far off it is
    span: tuple[int, int] | None = None  # in words


def mistakes(predictions: Sequence[Prediction], key: AnswerKey, max_errors: int) -> dict[str, Any]:
    kind = TASKS[key.task].kind
    judged = [(e, j) for e, row in zip(key.examples, predictions, strict=True) for j in _JUDGES[kind](e, row)]
    wrong = [(e, j) for e, j in judged if j.gold != j.predicted]
    wrong.sort(key=lambda pair: -pair[1].confidence)
    first_of_each: dict[str, dict[str, Any]] = {}
    for example, judgement in wrong:
        first_of_each.setdefault(example.id, _quoted(example, judgement))
        if len(first_of_each) >= max_errors:
            break
    confusion = None
    if kind in ("classification", "tagging"):
        counts = Counter((judgement.gold, judgement.predicted) for _, judgement in judged)
        labels = (
            key.labels
            if kind == "classification"
            else [*sorted({tag[2:] for tag in key.labels} - {""}), _NO_ENTITY]
        )
        confusion = {
            "labels": labels,
            "counts": [[counts[gold, given] for given in labels] for gold in labels],
        }
    return {"confusion": confusion, "errors": list(first_of_each.values())[:max_errors]}


def _label(example: Example, row: Prediction) -> Iterator[Judgement]:
    yield Judgement(example.label or "", row["label"], row["probabilities"][row["label"]])


def _entities(example: Example, row: Prediction) -> Iterator[Judgement]:
    gold, given = (
        {(start, end): kind for kind, start, end in spans(tags)} for tags in (example.tags or (), row["tags"])
    )
    for span in sorted(gold | given):
        confidence = statistics.fmean(row["confidences"][slice(*span)])
        if span not in given and any(start < span[1] and span[0] < end for start, end in given):
            confidence = 0.0  # found with other bounds: that span stands for this error
        yield Judgement(gold.get(span, _NO_ENTITY), given.get(span, _NO_ENTITY), confidence, span)


def _score(example: Example, row: Prediction) -> Iterator[Judgement]:
    yield Judgement(f"{example.score:.3g}", f"{row['score']:.3g}", abs(row["score"] - (example.score or 0.0)))


def _answer(example: Example, row: Prediction) -> Iterator[Judgement]:
    gold = [answer.text for answer in example.answers or ()]
    if not answer_scores([gold], [row["answer"]])["f1"]:
        yield Judgement(next(iter(gold), "(no answer)"), row["answer"] or "(no answer)", sureness(row))


_JUDGES = {"classification": _label, "tagging": _entities, "regression": _score, "answering": _answer}


def _quoted(example: Example, judgement: Judgement) -> dict[str, Any]:
    """`text` is in three parts, of which the middle one is the span in question."""
    text = [_cut(example.text), "", ""]
    if judgement.span and example.words:
        start, end = judgement.span
        before, entity, after = (
            " ".join(example.words[part]) for part in (slice(start), slice(start, end), slice(end, None))
        )
        text = [_cut(before[::-1])[::-1], entity, _cut(after)]
    found = {"gold": judgement.gold, "predicted": judgement.predicted, "confidence": judgement.confidence}
    return {
        "id": example.id,
        "text": text,
        "text_pair": example.text_pair and _cut(example.text_pair),
        **found,
    }


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
