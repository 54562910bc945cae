"""An IOB2 tag for each word, and so the entities of a text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from charbert_tf.batching.pipeline import WORDS, Outputs, padded, ragged_strings
from charbert_tf.batching.sequences import NUM_SPECIAL_TOKENS, Sequences, columns, with_special_tokens
from charbert_tf.batching.windows import cut_windows, home_reads
from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.data.examples import Example
from charbert_tf.tasks.entity_decoding import decode
from charbert_tf.tasks.scores import Prediction
from charbert_tf.tasks.task import Task
from charbert_tf.text.words import excerpts
from charbert_tf.training.devices import per_device_function
from charbert_tf.training.objective import Examples

_ENTITY_FIELDS = {
    "type": "entity_types",
    "text": "entity_texts",
    "start": "entity_starts",
    "end": "entity_ends",
    "probability": "entity_probabilities",
}


class Tagging(Task):
    """A word is tagged at its first token. Each word within a user's word learns one, for raw text."""

    reads_every_token = True

    def __init__(self, model: StoredModel) -> None:
        super().__init__(model)
        self._tag_given = per_device_function(self._tags_of_given, [WORDS])

    def features(self, examples: Sequence[Example]) -> Examples:
        words, within = self.tokenizer.words_within(ragged_strings([example.words for example in examples]))
        ids = {tag: id_ for id_, tag in enumerate(self.labels)}
        tags = [tag for example in examples for tag in example.tags or ()]
        own = np.array([ids[tag] for tag in tags], np.int32)
        continued = np.array([ids[tag if tag == "O" else f"I{tag[1:]}"] for tag in tags], np.int32)
        given = within.value_rowids().numpy()
        word_labels = np.where(columns(within) == 0, own[given], continued[given])

        sequences, reads = self._read(words)
        nothing = tf.fill(tf.shape(sequences.tokens.values), -1)
        labels = tf.tensor_scatter_nd_update(nothing, reads[:, None], word_labels)
        return {**sequences._asdict(), "labels": sequences.tokens.with_values(labels)}

    def losses(self, labels: tf.Tensor, logits: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        each = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.maximum(labels, 0), logits)
        return tf.reduce_sum(tf.where(labels >= 0, each, 0.0), axis=1)

    def serve(self, *texts: tf.Tensor) -> Outputs:
        words, starts, ends = self.tokenizer.words_with_offsets(texts[0])
        found = decode(self._logits(words), columns(words) == 0)
        row = tf.gather(words.value_rowids(), found.first)  # [entities] as are those below
        start, end = tf.gather(starts.values, found.first), tf.gather(ends.values, found.last)
        types = tf.gather(tf.constant([tag[2:] for tag in self.labels[1::2]], tf.string), found.types)
        by_text = tf.RaggedTensor.from_value_rowids(row, row, words.nrows(), validate=False)
        values = (types, excerpts(texts[0], row, start, end), start, end, found.probabilities)
        outputs = {
            name: padded(by_text.with_values(column), filler)
            for name, column, filler in zip(
                _ENTITY_FIELDS.values(), values, ("", "", -1, -1, 0.0), strict=True
            )
        }
        return outputs | {"num_entities": tf.cast(by_text.row_lengths(), tf.int32)}

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """`tags` and `confidences` for an example that comes as words, and `entities` for one as text."""
        as_words = [example.words for example in examples if example.words is not None]
        as_text = [example for example in examples if example.words is None]
        found = self._tag_given(ragged_strings(as_words)) if as_words else ()
        tagged = zip(*(values.to_list() for values in found), strict=True)
        rows = iter(self.served(as_text) if as_text else ())
        return [
            {"entities": _entities(next(rows))} if example.words is None else self._tags(*next(tagged))
            for example in examples
        ]

    def _tags(self, ids: list[int], confidences: list[float]) -> Prediction:
        return {
            "tags": [self.labels[id_] for id_ in ids],
            "confidences": [round(c, 4) for c in confidences],
        }

    def _tags_of_given(self, given: tf.RaggedTensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        words, within = self.tokenizer.words_within(given)
        found = decode(tf.gather(self._logits(words), within.row_starts()), columns(given) == 0)
        return given.with_values(found.tags), given.with_values(found.confidences)

    def _logits(self, words: tf.RaggedTensor) -> tf.Tensor:
        sequences, reads = self._read(words)
        logits = tf.ensure_shape(self.each_token(self.network, sequences), [None, len(self.labels)])
        return tf.gather(logits, reads)

    def _read(self, words: tf.RaggedTensor) -> tuple[Sequences, tf.Tensor]:
        """The windows, and where among their tokens each word is read."""
        tokens, by_word = self.tokenizer.split(words)
        windows = cut_windows(tokens, self.max_seq_length - NUM_SPECIAL_TOKENS, self.fine_tuned.doc_stride)
        sequences = with_special_tokens(self.tokenizer.special, tf.gather(tokens.values, windows.places))
        return sequences, tf.gather(home_reads(windows, sequences), by_word.row_starts())


def _entities(row: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {field: row[name][index] for field, name in _ENTITY_FIELDS.items()}
        for index in range(row["num_entities"])
    ]
