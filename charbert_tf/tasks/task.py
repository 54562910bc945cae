"""The interface of a kind of task: its head, features, loss, decoding, metrics, ensembling and errors."""

import abc
import functools
import json
import logging
import random
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import CachedWords, Examples, Layout
from charbert_tf.batching.execution import map_on_devices, per_device_function
from charbert_tf.batching.grouping import batches, in_pieces
from charbert_tf.batching.pipeline import TEXTS, Inputs, TextPipeline, strings
from charbert_tf.batching.sequences import Sequences
from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.requests import Request
from charbert_tf.errors import InputError
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.progress import Progress

log = logging.getLogger(__name__)

_MUCH_DROPPED = 0.1

Prediction: TypeAlias = dict[str, Any]  # for one example, as it is written to JSON
Answered: TypeAlias = tuple[Example, Prediction]


class Gold(NamedTuple):
    """What predictions are scored against."""

    examples: Sequence[Example]
    labels: Sequence[str]
    negative_label: str | None = None  # the class that no average counts
    missed: Sequence[str] = ()  # the labels of gold items that have no example; each is a false negative


class Comparison(NamedTuple):
    """One prediction beside its gold value, for a report. It is an error if the two differ."""

    gold: str
    predicted: str
    confidence: float  # errors are listed from the highest down
    span: tuple[int, int] | None = None  # the words to highlight
    subject: str | None = None  # what the entry is about, if an example has several


class OutputLayer(NamedTuple):
    kernel: np.ndarray  # [hidden, labels]
    bias: np.ndarray


class ReportText(NamedTuple):
    """How report.html describes a kind of task."""

    ensemble: str  # completes "An ensemble ..."
    worst_errors: str = "Most confident"  # completes "... errors"
    confidence: str = "Probability"  # the heading of `Comparison.confidence`
    confusion_note: str = ""


class Task(TextPipeline):
    """An instance holds a network. The class methods need none, so a report can use them on stored files."""

    kind: ClassVar[str]  # its name in report.json
    metric: ClassVar[str]  # the key of `score` by which models are compared; higher is better
    report_text: ClassVar[ReportText]
    flags: ClassVar[tuple[str, ...]] = ()  # the fields of HeadConfig that have a meaning for this kind only
    default_max_seq_length: ClassVar[int] = 128
    needs_entities: ClassVar[bool] = False  # whether every text must come with its entities
    request_formats: ClassVar[tuple[str, ...]] = ()  # of REQUEST_FORMATS, which `predict` reads for this kind
    head_learning_rate: ClassVar[float | None] = None  # if by default it is not the encoder's
    transformers_class: ClassVar[str | None] = "ForSequenceClassification"  # for `convert --layout=pytorch`
    problem_type: ClassVar[str | None] = None  # likewise, if transformers cannot tell it from the labels
    agreement_name: ClassVar[str] = "share of equal answers"  # what `agreement` measures
    # Whether a BPE model reads a space before each word, whatever the text has.
    spaces_every_word = False
    truncation_notice: ClassVar[str] = "%d texts were truncated to the model's %d tokens"

    def __init__(self, model: StoredModel) -> None:
        assert model.fine_tuned is not None
        self.head_config = head = model.fine_tuned
        self.labels, self.label_ids = head.labels, {label: id_ for id_, label in enumerate(head.labels)}
        self.input_names = ("text", "text_pair") if head.pairs else ("text",)
        super().__init__(model.tokenizer(), self.make_network(model.config), head.max_seq_length)
        self._serve = functools.cache(lambda count: per_device_function(self.serve, [TEXTS] * count))

    # The head

    @classmethod
    def prepare(cls, data: Splits, flags: dict[str, Any], trained: HeadConfig | None) -> Splits:
        """Applies flags that change the meaning of the data. `trained` is a head that is being scored."""
        return data

    @abc.abstractmethod
    def make_network(self, config: ModelConfig) -> keras.Layer:
        """A layer with a `backbone`, and a head whose weights are under "classifier_head/"."""

    @classmethod
    def new_head(cls, defaults: HeadConfig, data: Splits) -> HeadConfig:
        """Fills in whatever this kind takes from the training set."""
        return defaults

    @classmethod
    def continued_head(cls, trained: HeadConfig, new: HeadConfig) -> HeadConfig:
        """The config for training a head further, where a fresh head would have had `new`."""
        return trained if trained.task == new.task else new

    @classmethod
    def adapted_outputs(
        cls, imported: HeadConfig, new: HeadConfig, weights: OutputLayer
    ) -> OutputLayer | None:
        """An imported head's last layer, laid out as `new` has it, or None if its labels are others."""
        ids = {label.casefold(): id_ for id_, label in enumerate(imported.labels)}
        wanted = [label.casefold() for label in new.labels]
        if sorted(wanted) != sorted(label.casefold() for label in imported.labels) or len(ids) < len(wanted):
            return None
        order = [ids[label] for label in wanted]
        return OutputLayer(weights.kernel[:, order], weights.bias[order])

    @classmethod
    def check_head(cls, head: HeadConfig, source: Path) -> None:
        """Raises InputError for a stored config that this kind cannot decode."""
        return

    @classmethod
    def found_entity_types(cls, head: HeadConfig) -> list[str]:
        """The types of the `entities` that it predicts for raw text, if it does."""
        return []

    # Training

    @abc.abstractmethod
    def features(self, examples: Sequence[Example]) -> Examples:
        """The rows to train on: `tokens`, `segment_ids`, `labels`, and whatever else `train_batch` needs."""

    @abc.abstractmethod
    def train_batch(
        self, rows: Examples, layout: Layout, cached: CachedWords | None
    ) -> tuple[Inputs, dict[str, tf.Tensor]]:
        """Some rows of `features` -> the network's inputs, and the dense targets that `losses` gets."""

    @abc.abstractmethod
    def losses(self, targets: dict[str, tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
        """The loss of each row, summed over its labels: [rows]."""

    def row_logits(self, targets: dict[str, tf.Tensor], logits: tf.Tensor) -> tf.Tensor:
        """What `losses` gets, from the network's output."""
        return logits

    def initialize_head(self, rows: Examples) -> None:
        """Suits a new head to the training set. The weights of a trained one are loaded afterwards."""

    def label_counts(self, rows: Examples) -> tf.Tensor | float:
        """How many labels each row has. An update's loss is the mean over all its labels."""
        return 1.0

    def calibrated(
        self, items: Sequence[Example], predictions: list[Prediction]
    ) -> tuple[HeadConfig, list[Prediction]]:
        """The head with whatever it chooses on the dev set, and the dev predictions that it then gives."""
        return self.head_config, predictions

    # Distillation, from a model that reads subwords into one that reads the same words misspelt

    def unlabelled_examples(self, passages: Sequence[Example], rng: random.Random) -> list[Example]:
        """Inputs for this model, made of plain texts. A `RelationFinder` gets texts with entities."""
        return list(passages)

    @abc.abstractmethod
    def unlabelled_rows(self, examples: Sequence[Example]) -> Examples:
        """`features` without labels. Those named `*_ids` are per token, and `*_columns` point at tokens."""

    def soft_batch(self, rows: Examples, inputs: Inputs, layout: Layout) -> tuple[Inputs, Inputs]:
        """The network's inputs, given the backbone's for all tokens, and the targets of `soft_losses`."""
        return inputs, {}

    def soft_losses(self, targets: Inputs, teacher: tf.Tensor, student: tf.Tensor) -> tf.Tensor:
        """How far the student's logits are from the teacher's: [rows]. By default, for a softmax per row.

        Besides those of `soft_batch`, `targets` has these. A column is -1 at padding.

        teacher_columns  [rows, width] for each token of the student, the teacher's first one of that word
        student_columns  [rows, the teacher's width] the other way round
        continues        [rows, width] true for the second half of a split word
        """
        return kl_divergence(teacher, student)

    def answers(self, example: Example, prediction: Prediction) -> Collection[Hashable]:
        """What a prediction asserts, in a form that typos in the example do not change."""
        return [json.dumps(prediction, sort_keys=True)]

    def agreement(self, one: Iterable[Answered], other: Iterable[Answered]) -> float | None:
        """The F1 of one model's answers against another's. None if neither gives any."""
        ours, theirs = (
            {(at, answer) for at, answered in enumerate(side) for answer in self.answers(*answered)}
            for side in (one, other)
        )
        return 2 * len(ours & theirs) / (len(ours) + len(theirs)) if ours or theirs else None

    # Prediction

    @abc.abstractmethod
    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Predicts one batch."""

    def predict_all(
        self, examples: Sequence[Example], batch_size: int, progress: Progress | None = None
    ) -> list[Prediction]:
        predictions: list[Prediction] = []
        for batch in map_on_devices(self.predict, batches(examples, batch_size)):
            predictions += batch
            if progress:
                progress.advance(len(batch))
        return predictions

    @property
    def takes_pairs(self) -> bool | None:
        """Whether a request is two texts. None if it may be either."""
        return self.head_config.pairs

    def request_examples(self, request: Request) -> list[Example]:
        """The examples to predict for one request to `predict`."""
        if request.entities is not None:
            raise InputError(
                f"{request.place}: only relation models take entities; this one is {self.head_config.task}"
            )
        return [request.example]

    def response(self, request: Request, predictions: Sequence[Prediction]) -> Prediction:
        """The answer to a request, from the predictions for its `request_examples`."""
        return predictions[0]

    def count_truncated(self, examples: Sequence[Example]) -> int:
        return 0

    def truncation(self, examples: Sequence[Example]) -> Counter[str]:
        """How many `texts` are truncated and, if this kind counts them, `dropped` of all `tokens`."""
        return Counter(texts=sum(map(self.count_truncated, in_pieces(examples))))

    def truncation_advice(self, counts: Counter[str]) -> str:
        """Completes the notice, if much of the text is lost."""
        share = counts["dropped"] / max(counts["tokens"], 1)
        if share < _MUCH_DROPPED or "long_texts" not in self.flags or self.head_config.long_texts != "cut":
            return ""
        return f", which drops {share:.0%} of the text. Fine-tuning with --long_texts=windows reads all of it"

    def report_limits(self, split: str, examples: Sequence[Example]) -> None:
        """Logs how much of a split the model cannot read."""
        if (counts := self.truncation(examples))["texts"]:
            advice = self.truncation_advice(counts)
            log.log(
                logging.WARNING if advice else logging.INFO,
                "%s %s examples are truncated to --max_seq_length=%d%s",
                *(f"{counts['texts']:,}", split, self.max_seq_length, advice),
            )

    def texts(self, examples: Sequence[Example]) -> list[tf.Tensor]:
        return [strings([getattr(example, name) for example in examples]) for name in self.input_names]

    def served(self, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """The outputs of `serve`, as a dict of Python values for each example."""
        texts = self.texts(examples)
        columns = {name: _to_python(values) for name, values in self._serve(len(texts))(*texts).items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    # Scoring and reports

    @classmethod
    def items(cls, task: str, examples: Sequence[Example]) -> Sequence[Example]:
        """What is scored. Each item gets a line in a file of predictions."""
        return examples

    def item_predictions(
        self, examples: Sequence[Example], predictions: Sequence[Prediction]
    ) -> list[Prediction]:
        """The predictions for the `items` of `examples`."""
        return list(predictions)

    @classmethod
    @abc.abstractmethod
    def score(cls, gold: Gold, predictions: Sequence[Prediction]) -> dict[str, Any]:
        """The metrics. It must work on what `vote` returns too."""

    def evaluate(
        self, items: Sequence[Example], predictions: Sequence[Prediction], missed: Sequence[str]
    ) -> dict[str, Any]:
        """The metrics of this model's own `item_predictions`."""
        return self.score(Gold(items, self.labels, self.head_config.negative_label, missed), predictions)

    @classmethod
    def baseline(cls, head: HeadConfig, data: Splits, metric: str) -> dict[str, Any] | None:
        """A simple model's `name` and its `dev` and `test` scores, if this kind has one."""
        return None

    @classmethod
    @abc.abstractmethod
    def vote(cls, predictions: Sequence[Prediction]) -> Prediction:
        """An ensemble's prediction for one example, from those of its members."""

    @classmethod
    @abc.abstractmethod
    def compare(cls, example: Example, prediction: Prediction) -> Iterator[Comparison]:
        """The entries of one example in the confusion matrix and the list of errors."""

    @classmethod
    def confusion_labels(cls, labels: Sequence[str]) -> list[str] | None:
        """The rows and columns of the confusion matrix, if this kind has one."""
        return None

    @classmethod
    def extra_files(cls, rows: Iterable[Prediction]) -> dict[str, Any]:
        """JSON files, by name, to write beside the predictions `rows`, each of which has its `id`."""
        return {}


class RelationFinder(abc.ABC):
    """A task that can follow a tagger."""

    @classmethod
    @abc.abstractmethod
    def entity_type(cls, head: HeadConfig, name: str) -> str | None:
        """The model's own name for an entity type of a tagger, if it knows that type."""

    @property
    @abc.abstractmethod
    def type_pairs(self) -> Sequence[tuple[str, str]]:
        """The types of head and tail that it relates."""

    @abc.abstractmethod
    def find_relations(self, examples: Sequence[Example]) -> list[list[Prediction]]:
        """The positive relations among each example's entities: `entities`, `label` and `probabilities`."""


def kl_divergence(teacher: tf.Tensor, student: tf.Tensor) -> tf.Tensor:
    """Between the softmaxes of two sets of logits, over their last axis."""
    wanted = tf.nn.log_softmax(teacher)
    return tf.reduce_sum(tf.exp(wanted) * (wanted - tf.nn.log_softmax(student)), axis=-1)


def sequences_of(rows: Examples) -> Sequences:
    return Sequences(rows["tokens"], rows["segment_ids"])


def _to_python(values: tf.Tensor) -> list[Any]:
    def decoded(value: Any) -> Any:
        return value.decode() if isinstance(value, bytes) else [decoded(item) for item in value]

    return decoded(values.numpy().tolist()) if values.dtype == tf.string else values.numpy().tolist()
