"""The vector of a whole text: which ways of pooling a model supports, and a sentence embedder's own."""

import logging

import numpy as np

from charbert_tf.checkpoints.folder import SentencePooling, StoredModel
from charbert_tf.errors import InputError
from charbert_tf.inference.embedder import States
from charbert_tf.tasks.loading import task_class_of
from charbert_tf.tasks.sequence_task import SequenceTask

log = logging.getLogger(__name__)

_MODES = ("cls", "max", "mean", "mean_sqrt_len_tokens")


def checked_pooling(model: StoredModel, source: str) -> SentencePooling:
    """For pooling="model"."""
    if (own := model.sentence_pooling) is None:
        raise InputError(
            f"pooling=model: {source} is not a sentence-transformers model, so it has no pooling of its own; "
            "use pooler, cls or mean"
        )
    if others := [*own.other_modules, *(mode for mode in own.modes or ["no mode"] if mode not in _MODES)]:
        raise InputError(
            f"pooling=model: the pooling of {source} has {', '.join(others)}, which is not supported"
        )
    return own


def pooled_by_model(states: States, pooling: SentencePooling) -> np.ndarray:
    """[texts, size]. As in sentence-transformers, it pools the last layer's tokens with [CLS] and [SEP]."""
    vectors = np.concatenate([states.last_layer[mode].numpy() for mode in pooling.modes], axis=1)
    if pooling.normalize:
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors


def warn_if_pooler_is_untrained(model: StoredModel, source: str) -> None:
    """A pooler starts with a zero bias, and only a loss on the whole text moves it."""
    if (
        model.fine_tuned
        and model.is_fine_tuned
        and issubclass(task_class_of(model.fine_tuned, source), SequenceTask)
    ):
        return
    if model.sentence_pooling:
        log.warning("%s was not trained through its pooler; pooling=model gives its sentence vectors", source)
    elif not np.any(model.weights.get("backbone/pooler/bias", 0)):
        log.warning(
            "the pooler of %s was never trained; the mean of the word vectors (pooling=mean) says more",
            source,
        )
