"""Requests -> a fine-tuned model's answers."""

import logging
from collections.abc import Sequence

from charbert_tf.data.examples import Example
from charbert_tf.data.requests import Request
from charbert_tf.errors import InputError
from charbert_tf.tasks.table import TASKS
from charbert_tf.tasks.task import Prediction, Task

log = logging.getLogger(__name__)


class Predictor:
    """Also counts, over all its calls, the texts that were truncated or lacked their markers."""

    def __init__(self, task: Task, batch_size: int) -> None:
        self._task, self._head, self._batch_size = task, task.head_config, batch_size
        self._truncated = self._unmarked = 0

    def __call__(self, requests: Sequence[Request]) -> list[Prediction]:
        """A request with entities gets `relations`: a prediction for each pair of them."""
        pairs = [None if request.entities is None else self._pairs(request) for request in requests]
        examples: list[Example] = []
        for request, candidates in zip(requests, pairs, strict=True):
            examples += (
                [request.example] if candidates is None else [Example("", text) for *_, text in candidates]
            )
        self._truncated += self._task.count_truncated(examples) if examples else 0
        if markers := [marker.lower() for marker in self._head.markers]:
            self._unmarked += sum(not any(m in e.text.lower() for m in markers) for e in examples)
        answers = iter(self._task.predict_all(examples, self._batch_size))
        return [
            next(answers)
            if candidates is None
            else {"relations": [{"entities": [one, other], **next(answers)} for one, other, _ in candidates]}
            for candidates in pairs
        ]

    def report(self) -> None:
        if self._truncated:
            log.warning(
                "%d texts were truncated to the model's %d tokens", self._truncated, self._head.max_seq_length
            )
        if self._unmarked:
            log.warning(
                "%d texts have neither entities nor %s to show which pair is meant",
                self._unmarked,
                self._head.markers[0],
            )

    def _pairs(self, request: Request) -> list[tuple[int, int, str]]:
        if not (scheme := TASKS[self._head.task].relation_scheme):
            takers = " and ".join(name for name, entry in TASKS.items() if entry.relations)
            raise InputError(
                f"{request.place}: only {takers} models take entities; this one is {self._head.task}"
            )
        return scheme.candidate_pairs(request)
