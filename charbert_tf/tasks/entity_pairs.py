"""Texts and their entities -> windows of tokens, with the candidate pairs in each. All in TensorFlow ops."""

import re
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from charbert_tf.batching.batches import Examples
from charbert_tf.batching.sequences import NUM_SPECIAL_TOKENS, with_special_tokens
from charbert_tf.batching.windows import cut_windows
from charbert_tf.checkpoints.folder import HeadConfig
from charbert_tf.modeling.relation_head import FIRST_TYPE_MARK, NAME_MARK, NO_MARK
from charbert_tf.text.ragged import columns, concat_rows, from_row_ids, row_ids
from charbert_tf.text.tokenizer import Tokenizer
from charbert_tf.text.words import excerpts

NOT_PAIRED = -1
_FAR = 2**32  # more than any offset, so that row * _FAR + offset sorts by row first
_FIRST_WORD = re.compile(r"[A-Z]?[a-z]+|[^\W_]+")


class Entities(NamedTuple):
    """The entities of a batch of texts. Each field is int64 [entities], and they are in the texts' order."""

    rows: tf.Tensor  # which text
    starts: tf.Tensor  # in characters
    ends: tf.Tensor
    types: tf.Tensor  # indices into HeadConfig.entity_types
    # What a relation joins: the mentions of a concept share a number, and otherwise each has its own. Two
    # texts share none. An entity with NOT_PAIRED is marked in the text, but is in no pair.
    arguments: tf.Tensor


ENTITIES_SPEC = Entities(*[tf.TensorSpec([None], tf.int64)] * len(Entities._fields))


class Candidates(NamedTuple):
    windows: Examples  # the ragged features of `network_inputs`, with a row per window
    heads: tf.Tensor  # [pairs] indices into the entities, for the pairs of all windows in order
    tails: tf.Tensor


class PairEncoder:
    """Each entity becomes one word, its type. With `keep_entity_names` its own words follow that one.

    Entities that overlap become neighbouring words. Pairs are formed only within a window, so their number
    grows with the length of a text, and not with the square of its entities.
    """

    def __init__(self, tokenizer: Tokenizer, head: HeadConfig) -> None:
        self._tokenizer, self._head = tokenizer, head
        self._type_words = [_type_word(name) for name in head.entity_types]
        self._is_related = np.array(  # [head type, tail type]
            [[(one, other) in head.type_pairs for other in head.entity_types] for one in head.entity_types]
        )

    def __call__(self, texts: tf.Tensor, entities: Entities) -> Candidates:
        words, marks, entity_ids = self._marked_words(texts, entities)
        tokens, by_word = self._tokenizer.split(words)
        marks = tf.gather(marks, row_ids(by_word))  # [tokens], as is the next
        entity_ids = tf.where(columns(by_word) == 0, tf.gather(entity_ids, row_ids(by_word)), -1)

        size = self._head.max_seq_length - NUM_SPECIAL_TOKENS
        indices = cut_windows(tokens, size, self._head.doc_stride).token_indices  # [windows, tokens]
        sequences = with_special_tokens(self._tokenizer.special, tf.gather(tokens.values, indices))
        in_window = tf.gather(entity_ids, indices.values)
        (at,) = tf.unstack(tf.where(in_window >= 0), num=1, axis=1)
        mentions = from_row_ids(  # [windows, mentions] indices into the entities
            tf.gather(in_window, at), tf.gather(row_ids(indices), at), indices.nrows()
        )
        pairs, heads, tails = self._pairs(texts, entities, mentions)
        windows = sequences._asdict() | {
            "mark_ids": concat_rows([NO_MARK, tf.gather(marks, indices), NO_MARK]),
            "mention_columns": mentions.with_values(tf.cast(tf.gather(columns(indices), at) + 1, tf.int32)),
        }
        return Candidates(windows | pairs, heads, tails)

    def _marked_words(
        self, texts: tf.Tensor, entities: Entities
    ) -> tuple[tf.RaggedTensor, tf.Tensor, tf.Tensor]:
        """The words [texts, words], and for all of them the mark and the entity that it stands for, or -1."""
        characters = tf.strings.unicode_decode(texts, "UTF-8")
        offset = tf.gather(characters.row_starts(), entities.rows)
        ones, total = tf.ones_like(offset), tf.size(characters.values) + 1
        opened, closed = (
            tf.math.unsorted_segment_sum(ones, offset + at, total) for at in (entities.starts, entities.ends)
        )
        in_name = tf.cumsum(opened - closed)[:-1] > 0  # [characters]
        if not self._head.keep_entity_names:  # spaces keep the offsets, and split a word that an entity cuts
            blanked = characters.with_values(tf.where(in_name, ord(" "), characters.values))
            texts = tf.strings.unicode_encode(blanked, "UTF-8")

        words, starts, ends = self._tokenizer.words_with_offsets(texts)
        row = row_ids(words)
        is_name = tf.gather(
            in_name, tf.gather(characters.row_starts(), row) + tf.cast(starts.values, tf.int64)
        )
        # An entity goes before the first word that ends after its start.
        places = [
            row * _FAR + 2 * tf.cast(ends.values, tf.int64) - 1,
            entities.rows * _FAR + 2 * entities.starts,
        ]
        order = tf.argsort(tf.concat(places, 0), stable=True)

        def merged(of_words: tf.Tensor, of_entities: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.concat([of_words, of_entities], 0), order)

        values = merged(words.values, tf.gather(self._type_words, entities.types))
        return (
            from_row_ids(values, merged(row, entities.rows), words.nrows()),
            merged(
                tf.where(is_name, NAME_MARK, NO_MARK), tf.cast(entities.types, tf.int32) + FIRST_TYPE_MARK
            ),
            merged(-tf.ones_like(row), tf.range(tf.size(entities.rows, tf.int64))),
        )

    def _pairs(
        self, texts: tf.Tensor, entities: Entities, mentions: tf.RaggedTensor
    ) -> tuple[Examples, tf.Tensor, tf.Tensor]:
        window = row_ids(mentions)
        later = tf.ragged.range(
            tf.range(tf.size(window, tf.int64)) + 1, tf.gather(mentions.row_limits(), window)
        )
        mention_pairs = tf.stack([row_ids(later), later.values], 1)  # [pairs, 2] in the text's order
        entity_pairs = tf.gather(mentions.values, mention_pairs)
        types, arguments = (
            tf.gather(entities.types, entity_pairs),
            tf.gather(entities.arguments, entity_pairs),
        )

        def is_candidate(head: int, tail: int) -> tf.Tensor:
            found = tf.gather_nd(self._is_related, tf.stack([types[:, head], types[:, tail]], 1))
            found &= (arguments[:, 0] != arguments[:, 1]) & tf.reduce_all(arguments != NOT_PAIRED, 1)
            if self._head.symmetric:  # one order is enough, where the types allow both
                found &= (types[:, 0] != types[:, 1]) | (arguments[:, head] < arguments[:, tail])
            return found

        kept, is_reversed = tf.unstack(
            tf.where(tf.stack([is_candidate(0, 1), is_candidate(1, 0)], 1)), axis=1
        )
        first, second = tf.unstack(tf.gather(mention_pairs, kept), axis=1)
        one, other = tf.gather(mentions.values, first), tf.gather(mentions.values, second)
        names, window = name_ids(texts, entities), tf.gather(window, first)
        window_start = tf.gather(mentions.row_starts(), window)
        features = {
            "pair_firsts": first - window_start,
            "pair_seconds": second - window_start,
            "pair_reversed": is_reversed,
            "pair_same_names": tf.gather(names, one) == tf.gather(names, other),
        }
        by_window = from_row_ids(window, window, mentions.nrows())
        pairs = {name: by_window.with_values(tf.cast(values, tf.int32)) for name, values in features.items()}
        return pairs, tf.where(is_reversed > 0, other, one), tf.where(is_reversed > 0, one, other)


def name_ids(texts: tf.Tensor, entities: Entities) -> tf.Tensor:
    """[entities] the same number for those that are spelt alike, whatever their case."""
    names = tf.strings.lower(excerpts(texts, entities.rows, entities.starts, entities.ends), "utf-8")
    return tf.unique(names, tf.int64).idx


def network_inputs(windows: Examples, inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Adds what RelationClassifier needs to the backbone's `inputs`, in which `windows` are packed."""
    starts, marks, mentions = inputs["cls_indices"], windows["mark_ids"], windows["mention_columns"]
    slots = tf.gather(starts, row_ids(marks)) + tf.cast(columns(marks), tf.int32)
    mark_ids = tf.scatter_nd(slots[:, None], marks.values, [tf.size(inputs["example_ids"])])
    ends = starts + tf.cast(marks.row_lengths(), tf.int32)
    sequence_starts = tf.gather(starts, row_ids(mentions))
    first_mention = tf.gather(tf.cast(mentions.row_starts(), tf.int32), row_ids(windows["pair_firsts"]))
    return inputs | {
        "mark_ids": tf.reshape(mark_ids, tf.shape(inputs["example_ids"])),
        "mention_slots": sequence_starts + mentions.values,
        "mention_sequence_starts": sequence_starts,
        "mention_sequence_ends": tf.gather(ends, row_ids(mentions)),
        "pair_firsts": first_mention + windows["pair_firsts"].values,
        "pair_seconds": first_mention + windows["pair_seconds"].values,
        "pair_reversed": windows["pair_reversed"].values,
        "pair_same_names": windows["pair_same_names"].values,
    }


def _type_word(entity_type: str) -> str:
    """`chemical` for ChemicalEntity, and `gene` for GENE-Y: a word that the model may know already."""
    match = _FIRST_WORD.search(entity_type)
    return match[0].lower() if match else "entity"
