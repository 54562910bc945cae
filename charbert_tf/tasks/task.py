"""What a kind of fine-tuning must say: its head, features, loss and decoding."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar

import tensorflow as tf

from charbert_tf.batching.pipeline import TEXTS, TextPipeline, strings
from charbert_tf.batching.sequences import Sequences, count_too_long, fit
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.data.examples import Example
from charbert_tf.modeling.heads import Classifier, TokenClassifier
from charbert_tf.progress import Progress
from charbert_tf.tasks.scores import Prediction, task_scores
from charbert_tf.training.devices import map_on_devices, per_device_function
from charbert_tf.training.objective import Examples


class Task(TextPipeline):
    reads_every_token: ClassVar[bool] = False  # or only [CLS]
    outputs: ClassVar[tuple[str, ...]] = ()  # the names of the head's outputs, where the data gives none

    def __init__(self, model: StoredModel) -> None:
        assert model.fine_tuned is not None
        self.fine_tuned = model.fine_tuned
        self.labels = model.fine_tuned.labels
        self.input_names = ("text", "text_pair") if model.fine_tuned.pairs else ("text",)
        network = (TokenClassifier if self.reads_every_token else Classifier)(model.config, len(self.labels))
        super().__init__(model, network, model.fine_tuned.max_seq_length)
        self._serve = per_device_function(self.serve, [TEXTS] * len(self.input_names))

    @abc.abstractmethod
    def features(self, examples: Sequence[Example]) -> Examples:
        """Rows to train on: `tokens`, `segment_ids` and `labels`.

        Ragged labels are one a token, and -1 where nothing is learnt.
        """

    @abc.abstractmethod
    def losses(self, labels: tf.Tensor, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """The loss of each row, summed over its labels."""

    @abc.abstractmethod
    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """One batch."""

    def score(
        self, examples: Sequence[Example], predictions: Sequence[Prediction], missed: Sequence[str]
    ) -> dict[str, Any]:
        head = self.fine_tuned
        return task_scores(head.task, examples, predictions, head.labels, head.negative_label, missed)

    def predict_all(
        self, examples: Sequence[Example], batch_size: int, progress: Progress | None = None
    ) -> list[Prediction]:
        predictions: list[Prediction] = []
        batches = (examples[start : start + batch_size] for start in range(0, len(examples), batch_size))
        for batch in map_on_devices(self.predict, batches):
            predictions += batch
            if progress:
                progress.advance(len(batch))
        return predictions

    def count_cut(self, examples: Sequence[Example]) -> int:
        """How many are not read whole."""
        return 0

    def texts(self, examples: Sequence[Example]) -> list[tf.Tensor]:
        return [strings([getattr(example, name) for example in examples]) for name in self.input_names]

    def served(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """What `serve` answers, as a dict of plain values an example."""
        columns = {name: _plain(values) for name, values in self._serve(*self.texts(examples)).items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _plain(values: tf.Tensor) -> list[Any]:
    def decoded(value: Any) -> Any:
        return value.decode() if isinstance(value, bytes) else [decoded(item) for item in value]

    return decoded(values.numpy().tolist()) if values.dtype == tf.string else values.numpy().tolist()


class SequenceTask(Task):
    def __init__(self, model: StoredModel) -> None:
        super().__init__(model)
        self._markers = self.tokenizer(strings(self.fine_tuned.markers)).to_list()

    @abc.abstractmethod
    def targets(self, examples: Sequence[Example]) -> tf.Tensor:
        """What to learn for each: [examples]."""

    def features(self, examples: Sequence[Example]) -> Examples:
        return {**self._sequences(self.texts(examples))._asdict(), "labels": self.targets(examples)}

    def logits(self, texts: Sequence[tf.Tensor]) -> tf.Tensor:
        logits = self.each_sequence(self.network, self._sequences(texts))
        return tf.ensure_shape(logits, [None, len(self.labels)])

    def count_cut(self, examples: Sequence[Example]) -> int:
        return count_too_long([self.tokenizer(texts) for texts in self.texts(examples)], self.max_seq_length)

    def _sequences(self, texts: Sequence[tf.Tensor]) -> Sequences:
        return fit(
            [self.tokenizer(column) for column in texts],
            self.max_seq_length,
            self.tokenizer.special,
            self._markers,
        )
