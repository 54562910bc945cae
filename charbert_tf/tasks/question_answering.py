"""The span of a context that answers a question."""

import logging
import re
import statistics
import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from charbert_tf.batching.pipeline import Outputs
from charbert_tf.batching.sequences import NUM_SPECIAL_TOKENS, Sequences, columns, with_special_tokens
from charbert_tf.batching.windows import Windows, cut_windows
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.tasks.scores import Prediction
from charbert_tf.tasks.task import Task
from charbert_tf.text.words import excerpts
from charbert_tf.training.objective import Examples

log = logging.getLogger(__name__)

_LONGEST_QUESTION = 64
_NEVER = -1e9

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")


class _Reading(NamedTuple):
    sequences: Sequences  # [CLS] question [SEP] window of the context [SEP]
    windows: Windows
    context_columns: tf.Tensor  # [windows] where the context begins in each sequence
    starts: tf.RaggedTensor  # [contexts, tokens] the first character of each token's word
    ends: tf.RaggedTensor


class QuestionAnswering(Task):
    reads_every_token = True
    outputs = ("start", "end")

    def features(self, examples: Sequence[Example]) -> Examples:
        """A window that does not hold the whole answer points at [CLS]."""
        usable = [e for e in examples if not e.answers or any(a.start is not None for a in e.answers)]
        if not any(example.answers for example in usable):
            raise InputError("no training question has an answer that stands in its context")
        if lost := len(examples) - len(usable):
            log.warning("%d training questions are left out: their answers are not in their contexts", lost)
        reading = self._read(*self.texts(usable))
        spans = np.array(
            [
                _token_span(e, starts, ends)
                for e, starts, ends in zip(usable, reading.starts.numpy(), reading.ends.numpy(), strict=True)
            ]
        )
        text, places = reading.windows.text.numpy(), reading.windows.places
        window_start = tf.reduce_min(places, axis=1).numpy() - reading.starts.row_starts().numpy()[text]
        within = spans[text] - window_start[:, None]  # [windows, 2]
        holds = (within[:, 0] >= 0) & (within[:, 1] < places.row_lengths().numpy()) & (spans[text, 0] >= 0)
        if unseen := sum(bool(e.answers) for e in usable) - len(set(text[holds])):
            log.warning(
                "%d training answers fit in no window; a higher --max_seq_length would teach them", unseen
            )
        labels = np.where(holds[:, None], within + reading.context_columns.numpy()[:, None], 0)
        return {**reading.sequences._asdict(), "labels": tf.constant(labels, tf.int32)}

    def losses(self, labels: tf.Tensor, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        is_token = tf.sequence_mask(lengths, tf.shape(logits)[1])
        logits = tf.where(is_token[:, None], tf.transpose(logits, [0, 2, 1]), _NEVER)  # [rows, 2, width]
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits), axis=1)

    def serve(self, *texts: tf.Tensor) -> Outputs:
        """`text` is the question and `text_pair` its context. `score` is the span's lead over "no answer"."""
        reading = self._read(*texts)
        logits = tf.ensure_shape(self.each_token(self.network, reading.sequences), [None, 2])
        count = reading.starts.nrows()
        at_cls = tf.reduce_sum(tf.gather(logits, reading.sequences.tokens.row_starts()), axis=1)
        first, last, best = self._best_spans(reading, logits)
        score = best - tf.math.unsorted_segment_min(at_cls, reading.windows.text, count)
        found = best > _NEVER
        answered = found
        if self.fine_tuned.null_score_diff_threshold is not None:
            answered &= -score <= self.fine_tuned.null_score_diff_threshold
        start, end = (
            tf.where(answered, tf.gather(tf.pad(offsets.values, [[0, 1]]), token), 0)
            for offsets, token in ((reading.starts, first), (reading.ends, last))
        )
        return {
            "answer": excerpts(texts[1], tf.range(count), start, end),
            "start": tf.where(answered, start, -1),
            "end": tf.where(answered, end, -1),
            "score": tf.where(found, score, 0.0),
        }

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        return [
            {name: row[name] for name in ("answer", "start", "end", "score")} for row in self.served(examples)
        ]

    def count_cut(self, examples: Sequence[Example]) -> int:
        lengths = self.tokenizer(self.texts(examples)[0]).row_lengths()
        return int(tf.math.count_nonzero(lengths > self._question_room))

    @property
    def _question_room(self) -> int:
        return min(_LONGEST_QUESTION, (self.max_seq_length - NUM_SPECIAL_TOKENS - 1) // 2)

    def _read(self, questions: tf.Tensor, contexts: tf.Tensor) -> _Reading:
        asked = self.tokenizer(questions)[:, : self._question_room]
        words, *offsets = self.tokenizer.words_with_offsets(contexts)
        tokens, by_word = self.tokenizer.split(words)
        room = self.max_seq_length - NUM_SPECIAL_TOKENS - 1 - asked.row_lengths()
        windows = cut_windows(tokens, room, self.fine_tuned.doc_stride)
        asked = tf.gather(asked, windows.text)
        sequences = with_special_tokens(
            self.tokenizer.special, asked, tf.gather(tokens.values, windows.places)
        )
        starts, ends = (tokens.with_values(tf.gather(o.values, by_word.value_rowids())) for o in offsets)
        return _Reading(sequences, windows, asked.row_lengths() + NUM_SPECIAL_TOKENS, starts, ends)

    def _best_spans(self, reading: _Reading, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each context: the first and last token of its best span, and the span's score."""
        places = reading.windows.places
        window = places.value_rowids()  # [candidates]: a candidate is a token of a context in one window
        context_start = reading.sequences.tokens.row_starts() + reading.context_columns
        start_logits, end_logits = tf.unstack(
            tf.gather(logits, tf.gather(context_start, window) + columns(places)), axis=1
        )
        candidate = tf.range(tf.size(window, tf.int64))
        ending = candidate[:, None] + tf.range(self.fine_tuned.max_answer_length, dtype=tf.int64)
        ending = tf.minimum(
            ending, tf.gather(places.row_limits() - 1, window)[:, None]
        )  # [candidates, lengths]
        end_scores = tf.gather(end_logits, ending)
        scores = start_logits + tf.reduce_max(end_scores, axis=1)
        last = tf.gather(places.values, candidate + tf.argmax(end_scores, axis=1))

        text, count = tf.gather(reading.windows.text, window), reading.starts.nrows()
        best = tf.math.unsorted_segment_max(scores, text, count)
        none = tf.size(window, tf.int64)  # the winner of an empty context
        winner = tf.math.unsorted_segment_min(
            tf.where(scores == tf.gather(best, text), candidate, none), text, count
        )
        winner = tf.minimum(winner, none)
        return (
            tf.gather(tf.pad(places.values, [[0, 1]]), winner),
            tf.gather(tf.pad(last, [[0, 1]]), winner),
            best,
        )


def _token_span(example: Example, starts: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """The first and last token of the first answer that has a place; -1 if there is none."""
    for answer in example.answers or ():
        if answer.start is not None:
            (inside,) = np.nonzero((ends > answer.start) & (starts < answer.start + len(answer.text)))
            if len(inside):
                return inside[0], inside[-1]
    return -1, -1


def answer_scores(gold: Sequence[Sequence[str]], predicted: Sequence[str]) -> dict[str, Any]:
    """A question scores against the best of its `gold` answers. With none, only "" is right."""
    rows = []
    for answers, prediction in zip(gold, predicted, strict=True):
        ours = _words(prediction)
        accepted = [words for words in map(_words, answers) if words] or [[]]
        rows.append((ours in accepted, max(_overlap(ours, words) for words in accepted), bool(answers)))

    groups = {"": rows}
    if len({has_answer for *_, has_answer in rows}) == 2:
        groups["answerable_"] = [row for row in rows if row[2]]
        groups["unanswerable_"] = [row for row in rows if not row[2]]
    scores: dict[str, Any] = {}
    for prefix, group in groups.items():
        scores[f"{prefix}exact_match"] = statistics.fmean(row[0] for row in group)
        scores[f"{prefix}f1"] = statistics.fmean(row[1] for row in group)
        scores[f"{prefix}examples"] = len(group)
    return scores


def _words(answer: str) -> list[str]:
    return _ARTICLE.sub(" ", answer.lower().translate(_NO_PUNCTUATION)).split()


def _overlap(ours: list[str], theirs: list[str]) -> float:
    if not (ours or theirs):
        return 1.0
    return 2 * (Counter(ours) & Counter(theirs)).total() / (len(ours) + len(theirs))
