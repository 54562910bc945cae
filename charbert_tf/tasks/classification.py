"""A label for each text."""

import dataclasses
import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import load_weights, weights_of
from charbert_tf.datasets.examples import Example, Splits
from charbert_tf.errors import InputError
from charbert_tf.inputs.batches import Batcher, Layout
from charbert_tf.inputs.sequences import NUM_SPECIAL_TOKENS, truncate, with_special_tokens
from charbert_tf.modeling.networks import Classifier
from charbert_tf.settings.finetune import FinetuneSettings
from charbert_tf.tasks.metrics import label_scores
from charbert_tf.tasks.task import Batch, Examples
from charbert_tf.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


class TextClassifier:
    """Raw text -> label. Training, scoring, `predict` and the export all go through it."""

    def __init__(self, model: StoredModel) -> None:
        assert model.fine_tuned is not None
        self.labels = model.fine_tuned.labels
        self.max_seq_length = model.fine_tuned.max_seq_length
        self.tokenizer = Tokenizer(model.do_lower_case, model.wordpieces)
        self.network = Classifier(model.config, len(self.labels))
        self._markers = self.tokenizer(tf.constant(model.fine_tuned.markers, tf.string)).to_list()
        self._answer = tf.function(self.serve, input_signature=[tf.TensorSpec([None], tf.string)])

    def tokens(self, texts: tf.Tensor) -> tf.RaggedTensor:
        room = self.max_seq_length - NUM_SPECIAL_TOKENS
        return with_special_tokens(truncate(self.tokenizer(texts), room, self._markers))

    def count_too_long(self, texts: Sequence[str]) -> int:
        lengths = self.tokenizer(tf.constant(texts, tf.string)).row_lengths()
        return int(tf.math.count_nonzero(lengths > self.max_seq_length - NUM_SPECIAL_TOKENS))

    def inputs(self, tokens: tf.RaggedTensor, layout: Layout) -> dict[str, tf.Tensor]:
        return Batcher(self.network.backbone.config, self.tokenizer.wordpieces, layout)(tokens)

    def serve(self, text: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = tf.nn.softmax(self.network(self.inputs(self.tokens(text), Layout())))
        return {"label": tf.gather(self.labels, tf.argmax(probabilities, 1)), "probabilities": probabilities}

    def predict(self, texts: Sequence[str], batch_size: int) -> list[dict[str, Any]]:
        predictions = []
        for start in range(0, len(texts), batch_size):
            answers = self._answer(tf.constant(texts[start : start + batch_size]))
            for label, row in zip(answers["label"].numpy(), answers["probabilities"].numpy(), strict=True):
                predictions.append(
                    {
                        "label": label.decode(),
                        "probabilities": dict(zip(self.labels, row.tolist(), strict=True)),
                    }
                )
        return predictions


def trained_classifier(model: StoredModel, source: str) -> TextClassifier:
    if not (model.fine_tuned and model.has("classifier_head")):
        raise InputError(
            f"{source} has no trained classifier; make one with `charbert finetune --init_checkpoint={source}`"
        )
    classifier = TextClassifier(model)
    load_weights(classifier.network, model.weights, source)
    return classifier


class Classification:
    drawn_spec = tf.TensorSpec([None], tf.int64)

    def __init__(
        self, start: StoredModel, data: Splits, negative_label: str | None, settings: FinetuneSettings
    ) -> None:
        self._start, self._data, self._negative_label, self._settings = start, data, negative_label, settings
        self.classifier = TextClassifier(start)
        self.network = self.classifier.network
        self.max_seq_length = self.classifier.max_seq_length
        self.steps_an_epoch = math.ceil(len(data.train) / settings.train_batch_size)
        self._tokens = self.classifier.tokens(
            tf.constant([example.text for example in data.train], tf.string)
        )
        self._labels = tf.constant(
            [self.classifier.labels.index(e.label or "") for e in data.train], tf.int64
        )

    def draw(self, first_step: int) -> Iterator[np.ndarray]:
        """Indices of training examples; -1 fills an epoch's last batch."""
        first_epoch, skip = divmod(first_step, self.steps_an_epoch)
        for epoch in itertools.count(first_epoch):
            order = np.random.RandomState([self._settings.random_seed, epoch]).permutation(
                len(self._data.train)
            )
            order = np.pad(order, (0, -len(order) % self._settings.train_batch_size), constant_values=-1)
            yield from order.reshape(self.steps_an_epoch, -1)[skip:]
            skip = 0

    def examples(self, drawn: tf.Tensor, step: tf.Tensor) -> Examples:
        real, index = tf.cast(drawn >= 0, tf.float32), tf.maximum(drawn, 0)
        return {
            "tokens": tf.gather(self._tokens, index),
            "labels": tf.gather(self._labels, index),
            "weights": real / tf.reduce_sum(real),
        }

    def batch(self, examples: Examples, layout: Layout) -> Batch:
        tokens = examples["tokens"]
        inputs = self.classifier.inputs(tokens, layout)
        return {
            "inputs": inputs,
            "words": tf.size(tokens.values),
            "labels": examples["labels"],
            "weights": examples["weights"],
        }

    def loss(self, batch: Batch, outputs: tf.Tensor) -> dict[str, tf.Tensor]:
        each = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["labels"], outputs)
        return {"loss": tf.reduce_sum(each * batch["weights"])}

    def evaluate(self) -> dict[str, float]:
        if not self._data.dev:
            return {}
        scores = self.score(self._data.dev, self.predict(self._data.dev))
        return {name: scores[name] for name in ("loss", "f1", "precision", "recall")}

    def stored(self) -> StoredModel:
        return dataclasses.replace(self._start, weights=weights_of(self.network), mlm_vocabulary=None)

    def report_truncation(self, split: str, examples: Sequence[Example]) -> None:
        if count := self.classifier.count_too_long([example.text for example in examples]):
            log.info(
                "%s %s examples are cut to --max_seq_length=%d", f"{count:,}", split, self.max_seq_length
            )

    def predict(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        predictions = self.classifier.predict(
            [example.text for example in examples], self._settings.eval_batch_size
        )
        return [{"id": example.id, **answer} for example, answer in zip(examples, predictions, strict=True)]

    def score(self, examples: Sequence[Example], predictions: list[dict[str, Any]]) -> dict[str, Any]:
        gold = [example.label or "" for example in examples]
        likelihoods = [
            answer["probabilities"][label] for answer, label in zip(predictions, gold, strict=True)
        ]
        loss = -float(np.log(np.maximum(likelihoods, np.finfo(np.float32).tiny)).mean())
        predicted = [answer["label"] for answer in predictions]
        return {"loss": loss, **label_scores(gold, predicted, self.classifier.labels, self._negative_label)}
