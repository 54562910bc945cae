"""Requests -> a fine-tuned model's answers."""

import logging
from collections.abc import Sequence

from charbert_tf.data.requests import Request
from charbert_tf.tasks.task import Prediction, Task

log = logging.getLogger(__name__)


class Predictor:
    """Also counts, over all its calls, the texts that were truncated or lacked their markers."""

    def __init__(self, task: Task, batch_size: int) -> None:
        self._task, self._head, self._batch_size = task, task.head_config, batch_size
        self._truncated = self._unmarked = 0

    def __call__(self, requests: Sequence[Request]) -> list[Prediction]:
        by_request = [self._task.request_examples(request) for request in requests]
        examples = [example for own in by_request for example in own]
        self._truncated += self._task.count_truncated(examples) if examples else 0
        if markers := [marker.lower() for marker in self._head.markers]:
            self._unmarked += sum(not any(m in e.text.lower() for m in markers) for e in examples)
        predictions = iter(self._task.predict_all(examples, self._batch_size))
        return [
            self._task.response(request, [next(predictions) for _ in own])
            for request, own in zip(requests, by_request, strict=True)
        ]

    def report(self) -> None:
        if self._truncated:
            log.warning(self._task.truncation_notice, self._truncated, self._head.max_seq_length)
        if self._unmarked:
            log.warning(
                "%d texts have neither entities nor %s to show which pair is meant",
                self._unmarked,
                self._head.markers[0],
            )
