"""Ragged tokens -> the tensors that the backbone reads. Training, prediction and the export share it."""

from dataclasses import dataclass

import tensorflow as tf

from charbert_tf.batching.packing import pack, round_up
from charbert_tf.batching.word_cache import FrozenWords, WordCache
from charbert_tf.batching.word_table import word_table
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.text.characters import MAX_WORD_WIDTH, character_ids
from charbert_tf.text.vocabulary import Vocabulary

KnownWords = WordCache | FrozenWords  # they answer for the CNN, or for most of it


@dataclass(frozen=True)
class Layout:
    """How a batch is laid out. No choice here changes what the model computes."""

    fast: bool = True  # or the plain path: a row an example, and every word spelt out in full
    fixed_width: int | None = None  # XLA compiles once a shape: fix the width, and round the other sizes up


@dataclass(frozen=True)
class Batcher:
    config: ModelConfig
    wordpieces: Vocabulary | None = None
    layout: Layout = Layout()
    known: KnownWords | None = None

    def __call__(
        self,
        tokens: tf.RaggedTensor,
        segment_ids: tf.RaggedTensor | None = None,
        targets: tf.RaggedTensor | None = None,
        read_all: bool = False,
    ) -> dict[str, tf.Tensor]:
        """Lays out `tokens` [examples, tokens], which hold their [CLS] and [SEP] already.

        The last layer is asked for each [CLS] and the positions `targets` [examples, targets], or with
        `read_all` for every token. Its output has the targets at `target_reads`.
        """
        lengths = tf.cast(tokens.row_lengths(), tf.int32)
        examples = tf.size(lengths)
        width = self.layout.fixed_width or tf.reduce_max(tf.pad(lengths, [[0, 1]], constant_values=1))
        starts, rows = pack(lengths, width) if self.layout.fast else (tf.range(examples) * width, examples)
        if self.layout.fixed_width:
            rows = tf.minimum(round_up(rows, (examples + 3) // 4), examples)

        example = tf.cast(tokens.value_rowids(), tf.int32)  # [tokens], as are the next two
        position = tf.range(tf.size(example)) - tf.gather(tf.cumsum(lengths, exclusive=True), example)
        slot = tf.gather(starts, example) + position

        def in_rows(values: tf.Tensor) -> tf.Tensor:  # [tokens, ...] -> [rows, width, ...]
            return tf.scatter_nd(
                tf.stack([slot // width, slot % width], 1), values, [rows, width, *values.shape[1:]]
            )

        batch = {"example_ids": in_rows(example + 1), "position_ids": in_rows(position)}
        if segment_ids is not None:
            batch["segment_ids"] = in_rows(tf.cast(segment_ids.values, tf.int32))
        if self.wordpieces is not None:
            ids = self.wordpieces.ids(tokens.values)
        elif self.known is not None:
            batch[self.known.input_name], ids = self.known(tokens.values)
        elif self.layout.fast:
            size_step = examples * width // 8 + 1 if self.layout.fixed_width else None
            batch["word_table"], ids = word_table(tokens.values, self.config.widest_filter, size_step)
        else:
            ids = tf.ensure_shape(character_ids(tokens.values), [None, MAX_WORD_WIDTH])
        batch["input_ids"] = in_rows(ids)

        reads = starts
        if targets is not None:
            target_slots = tf.gather(starts, targets.value_rowids()) + tf.cast(targets.values, tf.int32)
            reads = tf.concat([starts, target_slots], 0)
        if self.layout.fast and not read_all:
            batch["read_columns"], reads = self._only(reads, rows, width, targets is not None)
        batch["first_reads"] = reads[:examples]
        if targets is not None:
            batch["target_reads"] = reads[examples:]
        return batch

    def _only(
        self, slots: tf.Tensor, rows: tf.Tensor, width: tf.Tensor, has_targets: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The columns of `slots` by row [rows, reads], and where each slot is among those."""
        row, column = slots // width, slots % width
        places = tf.stack([row, column], 1)
        is_read = tf.minimum(tf.scatter_nd(places, tf.ones_like(slots), [rows, width]), 1)
        rank = tf.gather_nd(tf.cumsum(is_read, axis=1, exclusive=True), places)
        reads = tf.reduce_max(tf.pad(rank, [[0, 1]])) + 1
        if self.layout.fixed_width:  # 15% of a row is masked, so a quarter nearly always holds its targets
            reads = round_up(reads, max(8, self.layout.fixed_width // (4 if has_targets else 8)))
        columns = tf.tensor_scatter_nd_update(
            tf.zeros([rows, reads], tf.int32), tf.stack([row, rank], 1), column
        )
        return columns, row * reads + rank
