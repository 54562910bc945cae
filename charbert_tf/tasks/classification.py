"""A label for each text or pair of texts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from charbert_tf.batching.pipeline import Outputs
from charbert_tf.data.examples import Example
from charbert_tf.tasks.scores import Prediction
from charbert_tf.tasks.task import SequenceTask


class Classification(SequenceTask):
    def targets(self, examples: Sequence[Example]) -> tf.Tensor:
        ids = {label: id_ for id_, label in enumerate(self.labels)}
        return tf.constant([ids[example.label or ""] for example in examples], tf.int32)

    def losses(self, labels: tf.Tensor, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)

    def serve(self, *texts: tf.Tensor) -> Outputs:
        probabilities = tf.nn.softmax(self.logits(texts))
        return {"label": tf.gather(self.labels, tf.argmax(probabilities, 1)), "probabilities": probabilities}

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        return [
            {
                "label": row["label"],
                "probabilities": dict(zip(self.labels, row["probabilities"], strict=True)),
            }
            for row in self.served(examples)
        ]

    def score(
        self, examples: Sequence[Example], predictions: Sequence[Prediction], missed: Sequence[str]
    ) -> dict[str, Any]:
        likelihoods = [row["probabilities"][e.label] for row, e in zip(predictions, examples, strict=True)]
        loss = -float(np.log(np.maximum(likelihoods, np.finfo(np.float32).tiny)).mean())
        return {"loss": loss, **super().score(examples, predictions, missed)}
