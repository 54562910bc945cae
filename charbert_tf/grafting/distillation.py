"""Teaches a graft to give on misspelt text what its source gives on the clean text, word by word."""

import dataclasses
import functools
import itertools
import logging
import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Batcher, Examples, Layout
from charbert_tf.batching.pipeline import Inputs, strings
from charbert_tf.batching.sequences import fit
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.checkpoints.weights import load_weights, weights_of
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.grafting.alignment import align, misspell_row, respelt_rows
from charbert_tf.grafting.lexicon import usual_pieces
from charbert_tf.modeling.distiller import TEACHER, Distiller
from charbert_tf.modeling.encoders import make_backbone
from charbert_tf.tasks.loading import task_class_of
from charbert_tf.tasks.task import Task
from charbert_tf.tasks.unlabelled import text_pairs
from charbert_tf.text.misspellings import PAPER_NOISE, Misspeller
from charbert_tf.text.ragged import row_ids
from charbert_tf.training.objective import Batch, Metrics

log = logging.getLogger(__name__)

MAX_WORDS = 128  # in a row, for a model with no head
EVALUATION_NOISE = 0.4
_STATE_WEIGHT = 0.2  # of the hidden states' error, beside a head's loss
_PAIR_SHARE = 0.1  # of the rows of a model with no head, so that it keeps its second segment
_MASK_SHARE = 0.01  # of the words of a model with an MLM head, so that it still fills masks
_ROWS_SCORED = 256
_EXAMPLES_AT_ONCE = 4096

_Drawn = tuple[np.ndarray, list[str], list[int]]


class DistillationObjective:
    """A row is a sequence of clean words. The teacher reads their subwords, and the student their typos."""

    # The indices of rows, the misspelt words of all of them, and how many of those each clean word became.
    drawn_spec = tuple(tf.TensorSpec([None], dtype) for dtype in (tf.int64, tf.string, tf.int64))

    def __init__(self, teacher: StoredModel, student: StoredModel, source: str, *, seed: int) -> None:
        """Call `read` next."""
        self._teacher, self._student, self._seed = teacher, student, seed
        self.task: Task | None = None
        if student.fine_tuned:
            self.task = task_class_of(student.fine_tuned, source)(student)
        network = self.task.network if self.task else make_backbone(student.config)
        self.network = Distiller(
            network, self.task.make_network if self.task else make_backbone, teacher.config
        )
        load_weights(network, student.weights, source)
        for variable in self.network.teacher.weights:  # an imported model may lack its pooler
            if (name := variable.path.removeprefix(TEACHER)) in teacher.weights:
                variable.assign(teacher.weights[name])
        self._subwords = teacher.tokenizer()

    def read(
        self,
        train: Sequence[Example],
        held_out: Sequence[Example],
        *,
        batch_size: int,
        misspelling_prob: float,
        misspeller: Misspeller,
    ) -> None:
        self._batch_size, self._misspelling_prob, self._misspeller = batch_size, misspelling_prob, misspeller
        parts = [
            self._rows_of(examples[start : start + _EXAMPLES_AT_ONCE])
            for examples in (held_out[:_ROWS_SCORED], train)
            for start in range(0, len(examples), _EXAMPLES_AT_ONCE)
        ]
        self._rows = {name: tf.concat([part[name] for part in parts], 0) for name in parts[0]}
        tokens = self._rows["tokens"]
        distinct, index = tf.unique(tokens.values)
        self._pieces, self._word_ids = self._pieces_of(distinct), tokens.with_values(index)
        lengths = tf.reduce_sum(tf.gather(self._pieces.row_lengths(), self._word_ids), axis=1).numpy()
        limit = min(self._teacher.config.max_position_embeddings, 2 * int(tokens.bounding_shape(1)))
        fits, is_held_out = lengths <= limit, np.arange(len(lengths)) < int(parts[0]["tokens"].nrows())
        if left_out := int((~fits).sum()):
            log.info("%d texts are left out: the source would need over %d tokens for them.", left_out, limit)
        self._train, self._held_out = np.flatnonzero(fits & ~is_held_out), np.flatnonzero(fits & is_held_out)
        if not len(self._train):
            raise InputError(
                "none of the text suits this model; a relation model needs two entities in a text"
            )
        self.max_seq_length = int(lengths[fits].max())
        self.num_rows, self.num_words = len(self._train), int(tokens.row_lengths().numpy()[self._train].sum())

        # For `draw`, which runs in Python.
        self._words = np.array([word.decode() for word in distinct.numpy()], object)[index.numpy()]
        self._splits = tokens.row_splits.numpy()
        self._is_fixed = np.zeros(len(self._words), bool)
        for columns in (values for name, values in self._rows.items() if name.endswith("_columns")):
            self._is_fixed[self._splits[row_ids(columns).numpy()] + columns.values.numpy()] = True

    def draw(self, first_step: int) -> Iterator[_Drawn]:
        order = functools.lru_cache(2)(
            lambda epoch: np.random.RandomState([self._seed, epoch]).permutation(self._train)
        )
        for step in itertools.count(first_step):
            rng = random.Random(f"{self._seed} {step}")
            places = (divmod(step * self._batch_size + at, self.num_rows) for at in range(self._batch_size))
            rows = np.array([order(epoch)[at] for epoch, at in places])
            shares = [rng.uniform(0, 2 * self._misspelling_prob) for _ in rows]
            yield self._misspelt(rows, shares, self._misspeller, rng)

    def examples(self, drawn: tuple[tf.Tensor, ...], step: tf.Tensor) -> Examples:
        indices, typos, counts = drawn
        rows = {name: tf.gather(values, indices) for name, values in self._rows.items()}
        of_student = tf.RaggedTensor.from_row_lengths(typos, counts, validate=False)
        of_teacher = tf.gather(self._pieces, tf.gather(self._word_ids, indices).values)
        ones = tf.ones_like(indices, tf.float32)
        return {
            **{f"student/{name}": values for name, values in respelt_rows(rows, of_student).items()},
            **{f"teacher/{name}": values for name, values in respelt_rows(rows, of_teacher).items()},
            **align(rows["tokens"], of_student, of_teacher),
            "weights": ones / tf.reduce_sum(ones),
            "word_weights": ones / tf.cast(tf.size(typos), tf.float32),
        }

    def batch(self, examples: Examples, layout: Layout) -> Batch:
        student, targets = self._inputs(examples, "student/", Batcher(self._student.config, None, layout))
        batcher = Batcher(self._teacher.config, self._subwords.wordpieces, layout)
        teacher, _ = self._inputs(examples, "teacher/", batcher)
        for name, inputs in (
            ("teacher_columns", student),
            ("continues", student),
            ("student_columns", teacher),
        ):
            shape = tf.stack([-1, tf.shape(inputs["example_ids"])[1]])
            targets[name] = examples[name].to_tensor(False if name == "continues" else -1, shape=shape)
        return {
            "inputs": {"student": student, "teacher": teacher},
            "words": tf.size(examples["student/tokens"].values),
            "targets": targets,
            "weights": examples["weights"],
            "word_weights": examples["word_weights"],
        }

    def loss(self, batch: Batch, outputs: Any) -> Metrics:
        """`state_error` is the squared error of a word's last hidden state, relative to its square."""
        inputs, targets, student, teacher = (
            batch["inputs"],
            batch["targets"],
            outputs["student"],
            outputs["teacher"],
        )
        # Each is [rows * width], over the student's packed rows.
        example = tf.reshape(inputs["student"]["example_ids"], [-1]) - 1
        places = tf.stack([tf.maximum(example, 0), tf.reshape(inputs["student"]["position_ids"], [-1])], 1)
        slots = inputs["teacher"]["cls_indices"][:, None] + targets["teacher_columns"]
        wanted = tf.gather(teacher["states"], tf.gather_nd(slots, places))
        errors = tf.reduce_sum(tf.square(student["states"] - wanted), 1) / tf.reduce_sum(tf.square(wanted), 1)
        is_compared = (example >= 0) & ~tf.gather_nd(targets["continues"], places)
        weights = tf.gather(batch["word_weights"], places[:, 0])
        error = tf.reduce_sum(tf.where(is_compared, errors * weights, 0.0))
        if not self.task:
            return {"loss": error, "state_error": error}
        each = self.task.soft_losses(targets, teacher["logits"], student["logits"])
        return {"loss": tf.reduce_sum(each * batch["weights"]) + _STATE_WEIGHT * error, "state_error": error}

    def evaluate(self) -> dict[str, float]:
        """On held-out text: clean, and with 40% of its words misspelt by the paper's edits."""
        metrics: dict[str, float] = {}
        for name, share in (("clean", 0.0), ("misspelt", EVALUATION_NOISE)):
            rng = random.Random(0)
            for start in range(0, len(self._held_out), self._batch_size):
                rows = self._held_out[start : start + self._batch_size]
                drawn = self._misspelt(rows, [share] * len(rows), PAPER_NOISE, rng)
                for key, value in self._score(*drawn).items():
                    part = float(value) * len(rows) / len(self._held_out)
                    metrics[f"{name}_{key}"] = metrics.get(f"{name}_{key}", 0.0) + part
        return {name: value for name, value in metrics.items() if self.task or name.endswith("error")}

    def stored(self) -> StoredModel:
        seen = self._misspeller.pairs if self._misspelling_prob else frozenset()
        return dataclasses.replace(
            self._student,
            weights=self._student.weights | weights_of(self.network.student),
            seen_misspellings=self._student.seen_misspellings | seen,
        )

    @functools.cached_property
    def _score(self) -> Any:
        def score(*drawn: tf.Tensor) -> Metrics:
            batch = self.batch(self.examples(drawn, tf.constant(0)), Layout())
            return self.loss(batch, self.network(batch["inputs"]))

        return tf.function(score, input_signature=self.drawn_spec, autograph=False)

    def _rows_of(self, examples: Sequence[Example]) -> Examples:
        if self.task:
            return self.task.unlabelled_rows(examples)
        tokenizer, rng = self._student.tokenizer(), random.Random(len(examples))
        length = min(MAX_WORDS, self._student.config.max_position_embeddings)
        count = round(len(examples) * _PAIR_SHARE)
        pairs = text_pairs(examples[:count], rng)
        forms: list[list[list[Any]]] = [
            [[e.text for e in examples[count:]]],
            [[e.text for e in pairs], [e.text_pair for e in pairs]],
        ]
        parts = [fit([tokenizer(strings(t)) for t in texts], length, tokenizer.special) for texts in forms]
        tokens, segment_ids = (tf.concat(values, 0) for values in zip(*parts, strict=True))
        if self._student.has("masked_word_head"):
            is_drawn = np.random.RandomState(len(examples)).rand(len(tokens.values)) < _MASK_SHARE
            is_word = ~tf.reduce_any(tokens.values[:, None] == tokenizer.special.never_split, axis=1)
            tokens = tokens.with_values(tf.where(is_word & is_drawn, tokenizer.special.mask, tokens.values))
        return {"tokens": tokens, "segment_ids": segment_ids}

    def _pieces_of(self, words: tf.Tensor) -> tf.RaggedTensor:
        if self.task and self.task.spaces_every_word:
            return self._subwords.tokens_of(words)
        return usual_pieces(self._subwords, words)

    def _misspelt(
        self, rows: np.ndarray, shares: Sequence[float], misspeller: Misspeller, rng: random.Random
    ) -> _Drawn:
        by_word: list[Sequence[str]] = []
        for row, share in zip(rows, shares, strict=True):
            span = slice(self._splits[row], self._splits[row + 1])
            words, is_fixed = self._words[span].tolist(), self._is_fixed[span].tolist()
            by_word += misspell_row(words, is_fixed, share, misspeller, rng, self.max_seq_length)
        return rows, list(itertools.chain.from_iterable(by_word)), list(map(len, by_word))

    def _inputs(self, examples: Examples, prefix: str, batcher: Batcher) -> tuple[Inputs, Inputs]:
        rows = {name.removeprefix(prefix): v for name, v in examples.items() if name.startswith(prefix)}
        inputs = batcher(rows["tokens"], rows["segment_ids"], all_tokens=True)
        return self.task.soft_batch(rows, inputs, batcher.layout) if self.task else (inputs, {})
