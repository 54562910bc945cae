"""Requests -> a fine-tuned model's answers."""

import logging
from collections.abc import Sequence

from charbert_tf.data.corpora import chemprot, ddi
from charbert_tf.data.examples import Example
from charbert_tf.data.requests import Request
from charbert_tf.errors import InputError
from charbert_tf.tasks.scores import Prediction
from charbert_tf.tasks.task import Task

log = logging.getLogger(__name__)


def candidate_pairs(task: str, request: Request) -> list[tuple[int, int, str]]:
    if (scheme := {"ddi": ddi.RELATIONS, "chemprot": chemprot.RELATIONS}.get(task)) is None:
        raise InputError(f"{request.place}: only ddi and chemprot models take entities; this one is {task}")
    return scheme.candidate_pairs(request)


class Predictions:
    """Counts, over all its calls, the texts that were too long or lacked their markers."""

    def __init__(self, predictor: Task, batch_size: int) -> None:
        self._predictor, self._batch_size = predictor, batch_size
        self._cut = self._unmarked = 0

    def __call__(self, requests: Sequence[Request]) -> list[Prediction]:
        """A request with entities gets `relations`: a prediction for each pair of them."""
        head = self._predictor.fine_tuned
        pairs = [
            None if request.entities is None else candidate_pairs(head.task, request) for request in requests
        ]
        examples: list[Example] = []
        for request, candidates in zip(requests, pairs, strict=True):
            examples += (
                [request.example] if candidates is None else [Example("", text) for *_, text in candidates]
            )
        self._cut += self._predictor.count_cut(examples) if examples else 0
        if head.markers:
            self._unmarked += sum(
                not any(m.lower() in e.text.lower() for m in head.markers) for e in examples
            )
        answers = iter(self._predictor.predict_all(examples, self._batch_size))
        return [
            next(answers)
            if candidates is None
            else {"relations": [{"entities": [one, other], **next(answers)} for one, other, _ in candidates]}
            for candidates in pairs
        ]

    def report(self) -> None:
        head = self._predictor.fine_tuned
        if self._cut:
            log.warning("%d texts were cut to fit the model's %d tokens", self._cut, head.max_seq_length)
        if self._unmarked:
            log.warning(
                "%d texts have neither entities nor %s to show which pair is meant",
                self._unmarked,
                head.markers[0],
            )
