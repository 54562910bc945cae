"""The schema of a pre-training record, both ways. docs/pretraining.md describes each feature."""

from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from charbert_tf.inputs.masking import Masks
from charbert_tf.text.characters import spell, unspell
from charbert_tf.text.vocabulary import Vocabulary

COMPRESSION = "GZIP"
_MASK_FEATURES = ("masked_lm_positions", "masked_lm_ids", "masked_lm_shown")


class Records(NamedTuple):
    tokens: tf.RaggedTensor  # [examples, tokens], unmasked, with [CLS] and [SEP]
    segment_ids: tf.RaggedTensor  # [examples, tokens]
    masks: Masks
    next_sentence_labels: tf.RaggedTensor  # [examples, 1, or 0 where there is no pair]; 1 means random


def serialize(records: Records, wordpieces: Vocabulary | None) -> Iterator[bytes]:
    tokens = records.tokens
    if wordpieces is None:
        spelling = spell(tokens.values)
        features = {
            "character_ids": tokens.with_values(spelling).merge_dims(1, 2),
            "word_lengths": tokens.with_values(spelling.row_lengths()),
        }
    else:
        features = {"input_ids": wordpieces.ids(tokens)}
    features |= {"segment_ids": records.segment_ids, "next_sentence_labels": records.next_sentence_labels}
    features |= dict(zip(_MASK_FEATURES, records.masks, strict=True))

    columns = {name: (rows.values.numpy(), rows.row_splits.numpy()) for name, rows in features.items()}
    for row in range(int(tokens.nrows())):
        example = tf.train.Example()
        for name, (values, splits) in columns.items():
            example.features.feature[name].int64_list.value.extend(
                values[splits[row] : splits[row + 1]].tolist()
            )
        yield example.SerializeToString(deterministic=True)


def parse(serialized: tf.Tensor, wordpieces: Vocabulary | None) -> Records:
    token_features = ("character_ids", "word_lengths") if wordpieces is None else ("input_ids",)
    names = (*token_features, "segment_ids", *_MASK_FEATURES, "next_sentence_labels")
    ragged = tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64)
    features = tf.io.parse_example(serialized, dict.fromkeys(names, ragged))
    if wordpieces is None:
        lengths = features["word_lengths"]
        spelling = tf.RaggedTensor.from_row_lengths(
            features["character_ids"].values, lengths.values, validate=False
        )
        tokens = lengths.with_values(unspell(spelling))
    else:
        tokens = tf.gather(wordpieces.tokens, features["input_ids"])
    masks = Masks(*(features[name] for name in _MASK_FEATURES))
    return Records(tokens, features["segment_ids"], masks, features["next_sentence_labels"])
