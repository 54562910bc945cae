"""What every trained model that reads raw text shares."""

import abc
import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Batcher, KnownWords, Layout
from charbert_tf.batching.sequences import Sequences
from charbert_tf.batching.windows import in_groups
from charbert_tf.batching.word_cache import WordCache
from charbert_tf.checkpoints.folder import StoredModel

TEXTS = tf.TensorSpec([None], tf.string)
WORDS = tf.RaggedTensorSpec([None, None], tf.string)
_TOKENS_AT_ONCE = 8192

Inputs = dict[str, tf.Tensor]
Outputs = dict[str, tf.Tensor]  # each has a row a text


class TextPipeline(abc.ABC):
    """`serve` is the whole way from strings to answers. Scoring, `predict` and the export all take it."""

    input_names: tuple[str, ...] = ("text",)

    def __init__(self, model: StoredModel, network: keras.Layer, max_seq_length: int) -> None:
        self.network, self.max_seq_length = network, max_seq_length
        self.config = model.config
        self.tokenizer = model.tokenizer()
        # The cache lives on the host, so a GPU would have to wait for its vectors at each batch.
        caches = model.config.reads_characters and not tf.config.get_visible_devices("GPU")
        self.cache = WordCache(getattr(network, "backbone", network)) if caches else None

    @abc.abstractmethod
    def serve(self, *texts: tf.Tensor) -> Outputs:
        """Takes strings [batch] for each of `input_names`."""

    def stateless(self) -> Self:
        """The same reader, whose `serve` remembers nothing from one call to the next."""
        twin = copy.copy(self)
        twin.cache = None
        return twin

    def inputs(
        self, sequences: Sequences, layout: Layout, read_all: bool, known: KnownWords | None = None
    ) -> Inputs:
        segment_ids = sequences.segment_ids if self.config.type_vocab_size > 1 else None
        batcher = Batcher(self.config, self.tokenizer.wordpieces, layout, known)
        return batcher(sequences.tokens, segment_ids, read_all=read_all)

    def each_sequence(self, network: Callable[[Inputs], tf.Tensor], sequences: Sequences) -> tf.Tensor:
        """`network` gives [sequences, size], and so does this."""
        return self._in_groups(
            lambda group: network(self.inputs(group, Layout(), False, self.cache)), sequences
        )

    def each_token(self, network: Callable[[Inputs], tf.Tensor], sequences: Sequences) -> tf.Tensor:
        """`network` gives [sequences, width, size]. This gives [all tokens, size]."""

        def unpadded(group: Sequences) -> tf.Tensor:
            padded = network(self.inputs(group, Layout(), True, self.cache))
            return tf.boolean_mask(padded, tf.sequence_mask(group.tokens.row_lengths(), tf.shape(padded)[1]))

        return self._in_groups(unpadded, sequences)

    def _in_groups(self, function: Callable[[Sequences], tf.Tensor], sequences: Sequences) -> tf.Tensor:
        return in_groups(function, sequences, max(1, _TOKENS_AT_ONCE // self.max_seq_length))


def strings(texts: Sequence[str | None]) -> tf.Tensor:
    return tf.constant([text or "" for text in texts], tf.string)


def ragged_strings(rows: Sequence[Sequence[str] | None]) -> tf.RaggedTensor:
    lengths = np.array([len(row or ()) for row in rows], np.int64)
    return tf.RaggedTensor.from_row_lengths(strings([word for row in rows for word in row or ()]), lengths)


def padded(rows: tf.RaggedTensor, filler: Any) -> tf.Tensor:
    """At least one column wide: TF Serving's JSON rows cannot show a tensor that has no values."""
    width = tf.reduce_max(tf.pad(rows.row_lengths(), [[0, 1]], constant_values=1))
    dense = rows.to_tensor(filler, shape=tf.stack([-1, width, *rows.shape[2:]]))
    return tf.ensure_shape(dense, [None, None, *rows.shape[2:]])
