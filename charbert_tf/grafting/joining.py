"""Puts a fitted character CNN in the place of a BERT's wordpiece table."""

import dataclasses

import numpy as np

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.grafting.lexicon import SPECIAL_TOKENS, Lexicon
from charbert_tf.modeling.config import ModelConfig

WORDPIECE_TABLE = "backbone/wordpieces/embeddings"
_ADDED_TO_WORDS = ("backbone/positions/embeddings", "backbone/segments/embeddings")
_KEPT_PARTS = ("backbone/", "masked_word_head/", "next_sentence_head/")
_SIXTEENTHS_BY_WIDTH = {1: 1, 2: 1, 3: 2, 4: 4, 5: 4, 6: 4}


def grafted_config(bert: ModelConfig, cnn_features: int, num_highway_layers: int) -> ModelConfig:
    filters = tuple((width, cnn_features * part // 16) for width, part in _SIXTEENTHS_BY_WIDTH.items())
    return dataclasses.replace(
        bert, wordpiece_vocab_size=None, cnn_filters=filters, num_highway_layers=num_highway_layers
    )


def join(
    bert: StoredModel, config: ModelConfig, cnn: dict[str, np.ndarray], scale: float, lexicon: Lexicon
) -> StoredModel:
    """`cnn` gives vectors `scale` times as long as the BERT's.

    The position and segment vectors are scaled to match, and the layer norm after their sum undoes it.
    Shrinking the CNN's last layer instead would compute the same, but its weights would then be so small
    that the first updates of fine-tuning, whose size is the learning rate, would wipe out the fit.
    """
    weights = {name: value for name, value in bert.weights.items() if name.startswith(_KEPT_PARTS)}
    table = weights.pop(WORDPIECE_TABLE)
    weights |= {name: weights[name] * np.float32(scale) for name in _ADDED_TO_WORDS}
    weights |= {f"backbone/{name}": value for name, value in cnn.items()}
    graft = StoredModel(config, weights, bert.do_lower_case, trained_length=bert.trained_length, grafted=True)
    if not bert.has("masked_word_head"):
        return graft

    # A word scores the mean of its pieces' scores: exactly the BERT's own for a word of one piece.
    is_word = ~np.isin(lexicon.words, SPECIAL_TOKENS)
    weights["masked_word_head/words"] = lexicon.summed(table, power=1)[is_word]
    weights["masked_word_head/bias"] = lexicon.summed(weights["masked_word_head/bias"], power=1)[is_word]
    vocabulary = tuple(word for word in lexicon.words if word not in SPECIAL_TOKENS)
    return dataclasses.replace(graft, weights=weights, mlm_vocabulary=vocabulary)
