"""The base class of every served model: tokenises raw text and runs it through a network."""

import abc
import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Batcher, CachedWords, Layout
from charbert_tf.batching.sequences import Sequences
from charbert_tf.batching.word_cache import WordCache
from charbert_tf.modeling.backbone import BaseBackbone
from charbert_tf.text.tokenizer import Tokenizer

TEXTS = tf.TensorSpec([None], tf.string)
WORDS = tf.RaggedTensorSpec([None, None], tf.string)
_TOKENS_AT_ONCE = 8192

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
        caches = self.config.reads_characters and not tf.config.get_visible_devices("GPU")
        self.cache = WordCache(backbone) if caches else None

    @abc.abstractmethod
    def serve(self, *texts: tf.Tensor) -> Outputs:
        """Takes strings [batch] for each of `input_names`."""

    def stateless(self) -> Self:
        """A copy without the word cache, for an export."""
        copied = copy.copy(self)
        copied.cache = None
        return copied

    def inputs(
        self, sequences: Sequences, layout: Layout, all_tokens: bool, cached: CachedWords | None = None
    ) -> Inputs:
        segment_ids = sequences.segment_ids if self.config.type_vocab_size > 1 else None
        batcher = Batcher(self.config, self.tokenizer.wordpieces, layout, cached)
        return batcher(sequences.tokens, segment_ids, all_tokens=all_tokens)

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
        """Applies `function` to a few sequences at a time, to bound memory, and concatenates the results."""
        size = max(1, _TOKENS_AT_ONCE // self.max_seq_length)
        count = tf.maximum((tf.cast(sequences.tokens.nrows(), tf.int32) + size - 1) // size, 1)

        def one_group(index: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
            group = Sequences(*(rows[index * size : (index + 1) * size] for rows in sequences))
            return index + 1, results.write(index, function(group))

        results = tf.TensorArray(tf.float32, count, infer_shape=False)
        _, results = tf.while_loop(lambda i, _: i < count, one_group, (0, results), parallel_iterations=1)
        return results.concat()


def strings(texts: Sequence[str | None]) -> tf.Tensor:
    return tf.constant([text or "" for text in texts], tf.string)


def ragged_strings(rows: Sequence[Sequence[str] | None]) -> tf.RaggedTensor:
    lengths = np.array([len(row or ()) for row in rows], np.int64)
    return tf.RaggedTensor.from_row_lengths(strings([word for row in rows for word in row or ()]), lengths)


def padded(rows: tf.RaggedTensor, filler: Any) -> tf.Tensor:
    """At least one column wide, because TF Serving's JSON rows cannot hold a tensor with no values."""
    width = tf.reduce_max(tf.pad(rows.row_lengths(), [[0, 1]], constant_values=1))
    dense = rows.to_tensor(filler, shape=tf.stack([-1, width, *rows.shape[2:]]))
    return tf.ensure_shape(dense, [None, None, *rows.shape[2:]])
