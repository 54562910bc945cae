"""What classification and regression share: one answer for a text or a pair, read from [CLS]."""

import abc
from collections.abc import Sequence

import tensorflow as tf

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.data.examples import Example
from charbert_tf.inputs.sequences import Sequences, count_too_long, fit
from charbert_tf.tasks.predictor import Predictor
from charbert_tf.tasks.reader import strings
from charbert_tf.tasks.task import Examples


class WholeTextPredictor(Predictor):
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
        return fit([self.tokenizer(column) for column in texts], self.max_seq_length, self._markers)
