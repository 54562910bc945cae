"""Texts -> the plain arrays that a user's own Keras model gives the backbone."""

import logging
from collections.abc import Sequence

import numpy as np

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.data.examples import Example
from charbert_tf.inputs.batches import Batcher, Layout
from charbert_tf.inputs.sequences import count_too_long, fit
from charbert_tf.tasks.reader import strings
from charbert_tf.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)


def plain_inputs(
    model: StoredModel, tokenizer: Tokenizer, examples: Sequence[Example], width: int | None
) -> dict[str, np.ndarray]:
    length = model.config.max_position_embeddings if width is None else width
    model.check_length(length)
    texts = [tokenizer(strings([example.text for example in examples]))]
    if examples and examples[0].text_pair is not None:
        texts.append(tokenizer(strings([example.text_pair for example in examples])))
    if cut := count_too_long(texts, length):
        log.warning("%d texts were cut to %d tokens", cut, length)
    batch = Batcher(model.config, tokenizer.wordpieces, Layout(fast=False))(*fit(texts, length))
    arrays = {name: batch[name].numpy() for name in ("input_ids", "segment_ids")}
    spare = (width or 0) and length - arrays["segment_ids"].shape[1]
    return {name: np.pad(ids, [(0, 0), (0, spare), (0, 0)][: ids.ndim]) for name, ids in arrays.items()}
