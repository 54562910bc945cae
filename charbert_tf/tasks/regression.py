"""A score for each text or pair of texts."""

from collections.abc import Sequence

import tensorflow as tf

from charbert_tf.batching.pipeline import Outputs
from charbert_tf.data.examples import Example
from charbert_tf.tasks.scores import Prediction
from charbert_tf.tasks.task import SequenceTask


class Regression(SequenceTask):
    """The head gives standard scores, so that a scale of 0 to 1,000 is learnt like one of 0 to 5."""

    outputs = ("score",)

    def targets(self, examples: Sequence[Example]) -> tf.Tensor:
        mean, deviation = self.fine_tuned.score_scale
        return tf.constant([((example.score or 0.0) - mean) / deviation for example in examples], tf.float32)

    def losses(self, labels: tf.Tensor, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return tf.square(logits[:, 0] - labels)

    def serve(self, *texts: tf.Tensor) -> Outputs:
        mean, deviation = self.fine_tuned.score_scale
        return {"score": self.logits(texts)[:, 0] * deviation + mean}

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        return self.served(examples)
