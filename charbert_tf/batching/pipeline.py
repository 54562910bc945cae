"""The base class of every served model: tokenises raw text and runs it through a network."""

import abc
import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Batcher, CachedWords, Layout
from charbert_tf.batching.execution import has_gpu, map_in_chunks, per_device_function
from charbert_tf.batching.sequences import Sequences
from charbert_tf.batching.word_cache import WordCache
from charbert_tf.modeling.backbone import BaseBackbone
from charbert_tf.text.ragged import columns, row_ids, slice_rows
from charbert_tf.text.tokenizer import Tokenizer

TEXTS = tf.TensorSpec([None], tf.string)
WORDS = tf.RaggedTensorSpec([None, None], tf.string)
EXAMPLE_TEXT = "The patient was given aspirin and warfarin."
MAX_PADDED_VALUES = 2**27  # in an output that is mostly padding: 512 MB
_TOO_UNEVEN = "padding the outputs to the longest text would take over 512 MB; send long texts on their own"
_TOKENS_AT_ONCE = 8192
_USUAL_LENGTH = 512  # a model that can read more than this is seldom given texts that fill it

Inputs = dict[str, tf.Tensor]
Outputs = dict[str, tf.Tensor]  # each has a row per text


class TextPipeline(abc.ABC):
    """`serve` goes from strings to answers in TensorFlow ops. Scoring, `predict` and the export run it."""

    input_names: tuple[str, ...] = ("text",)

    def __init__(self, tokenizer: Tokenizer, network: keras.Layer, max_seq_length: int) -> None:
        """`network` is a backbone, or has one as its `backbone`."""
        self.tokenizer, self.network, self.max_seq_length = tokenizer, network, max_seq_length
        backbone: BaseBackbone = getattr(network, "backbone", network)
        self.config = backbone.config
        # The cache is in host memory, so a GPU would have to wait for it at each batch.
        caches = self.config.reads_characters and not has_gpu()
        self.cache = WordCache(backbone) if caches else None

    @abc.abstractmethod
    def serve(self, *inputs: tf.Tensor) -> Outputs:
        """Takes a tensor for each of `input_specs`."""

    @property
    def input_specs(self) -> list[tf.TensorSpec]:
        return [tf.TensorSpec([None], tf.string, name=name) for name in self.input_names]

    def example_inputs(self) -> dict[str, tf.Tensor]:
        """A typical request, with which a server warms up."""
        return dict.fromkeys(self.input_names, tf.constant([EXAMPLE_TEXT]))

    def variables(self) -> list[tf.Variable]:
        """The TensorFlow variables behind Keras's. Exporting the layers would store each weight twice."""
        return [weight.value for weight in self.network.weights]

    def tokenizers(self) -> list[Tokenizer]:
        return [self.tokenizer]

    def token_counts(self, texts: tf.Tensor) -> np.ndarray:
        return self._count_tokens(texts).numpy()

    @functools.cached_property
    def _count_tokens(self) -> Callable[[tf.Tensor], tf.Tensor]:
        """A graph, because the tokenizer's hundreds of ops take 15 ms when they run eagerly."""
        return per_device_function(lambda texts: self.tokenizer(texts).row_lengths(), [TEXTS])

    def stateless(self) -> Self:
        """A copy without the word cache, for an export."""
        copied = copy.copy(self)
        copied.cache = None
        return copied

    def inputs(
        self, sequences: Sequences, layout: Layout, all_tokens: bool, cached: CachedWords | None = None
    ) -> Inputs:
        batcher = Batcher(self.config, self.tokenizer.wordpieces, layout, cached)
        return batcher(*sequences, all_tokens=all_tokens)

    def each_sequence(self, network: Callable[[Inputs], tf.Tensor], sequences: Sequences) -> tf.Tensor:
        """`network` gives [sequences, size], and so does this."""
        return self._in_groups(
            lambda group, _: network(self.inputs(group, Layout(), False, self.cache)), sequences
        )

    def each_token(
        self, network: Callable[[Inputs], tf.Tensor], sequences: Sequences, wanted: tf.Tensor | None = None
    ) -> tf.Tensor:
        """`network` gives [sequences, width, size]. This gives [all tokens, size], or the `wanted` of them.

        Those are indices, in ascending order.
        """

        def unpadded(group: Sequences, first_token: tf.Tensor) -> tf.Tensor:
            places = tf.stack([row_ids(group.tokens), columns(group.tokens)], 1)
            if wanted is not None:
                span = tf.searchsorted(wanted, [first_token, first_token + tf.shape(places, tf.int64)[0]])
                places = tf.gather(places, wanted[span[0] : span[1]] - first_token)
            return tf.gather_nd(network(self.inputs(group, Layout(), True, self.cache)), places)

        return self._in_groups(unpadded, sequences)

    def sequences_at_once(self, tokens: tf.RaggedTensor) -> int | tf.Tensor:
        if self.max_seq_length <= _USUAL_LENGTH:
            return _TOKENS_AT_ONCE // self.max_seq_length
        longest = tf.reduce_max(tf.pad(tokens.row_lengths(), [[0, 1]], constant_values=_USUAL_LENGTH))
        return tf.maximum(1, _TOKENS_AT_ONCE // tf.cast(longest, tf.int32))

    def _in_groups(
        self, function: Callable[[Sequences, tf.Tensor], tf.Tensor], sequences: Sequences
    ) -> tf.Tensor:
        """`function` also gets the index of its group's first token."""
        return map_in_chunks(
            lambda group: function(
                Sequences(*(slice_rows(rows, group) for rows in sequences)),
                sequences.tokens.row_splits[group.start],
            ),
            sequences.tokens.nrows(),
            self.sequences_at_once(sequences.tokens),
        )


def strings(texts: Sequence[str | None]) -> tf.Tensor:
    return tf.constant([text or "" for text in texts], tf.string)


def ragged_strings(rows: Sequence[Sequence[str] | None]) -> tf.RaggedTensor:
    lengths = np.array([len(row or ()) for row in rows], np.int64)
    return tf.RaggedTensor.from_row_lengths(strings([word for row in rows for word in row or ()]), lengths)


def padded(rows: tf.RaggedTensor, filler: Any) -> tf.Tensor:
    """At least one column wide, because TF Serving's JSON rows cannot hold a tensor with no values."""
    width = tf.reduce_max(tf.pad(rows.row_lengths(), [[0, 1]], constant_values=1))
    cells, size = rows.nrows() * width, math.prod(rows.shape[2:]) * (6 if rows.dtype == tf.string else 1)
    fits = (cells * size <= MAX_PADDED_VALUES) | (cells <= 4 * tf.shape(rows.values, tf.int64)[0])
    with tf.control_dependencies([tf.Assert(fits, [_TOO_UNEVEN])]):
        dense = rows.to_tensor(filler, shape=tf.stack([-1, width, *rows.shape[2:]]))
    return tf.ensure_shape(dense, [None, None, *rows.shape[2:]])
