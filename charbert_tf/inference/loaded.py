"""A model's networks, built from its stored form."""

import dataclasses
import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import keras
import numpy as np

from charbert_tf.batching.batches import Batcher, Layout
from charbert_tf.batching.pipeline import TextPipeline, strings
from charbert_tf.batching.sequences import count_too_long, fit
from charbert_tf.checkpoints.folder import SentencePooling, StoredModel
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.checkpoints.weights import load_weights, weights_of
from charbert_tf.data.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.inference.embedder import Embedder
from charbert_tf.inference.extraction import open_tagger
from charbert_tf.inference.fill_mask import MaskFiller
from charbert_tf.inference.onnx_runtime import move_to_onnx
from charbert_tf.inference.pooling import checked_pooling, warn_if_pooler_is_untrained
from charbert_tf.modeling.encoders import make_backbone
from charbert_tf.settings.inference import TENSORFLOW, Runtime
from charbert_tf.tasks.loading import load_task
from charbert_tf.tasks.task import Task
from charbert_tf.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

IN_MEMORY = "the model"  # the source of one that has no folder


class LoadedModel:
    """A model's networks, for `Model` and the commands. Each is built when it is first needed."""

    def __init__(
        self, stored: StoredModel, source: str, window: int | None = None, runtime: Runtime = TENSORFLOW
    ) -> None:
        """`window` is the most tokens that the embedder reads at once."""
        self.stored, self.source, self._has_checked_pooler = stored, source, False
        self._window = window or stored.trained_length or stored.config.max_position_embeddings
        stored.check_length(self._window)
        if not stored.has("backbone"):
            raise InputError(f"{source}: it holds no encoder weights")
        # Built now, so that a damaged model is refused on loading.
        self._task = load_task(stored, source) if stored.is_fine_tuned else None
        self.backbone = self._task.network.backbone if self._task else make_backbone(stored.config)
        if not self._task:
            load_weights(self.backbone, stored.weights, source)
        self.runtime, self._is_shared = runtime, False
        if runtime.name == "onnx":
            require_tensorflow()
            move_to_onnx(self.backbone, stored, runtime.int8)
        if self._task:
            self._watch_weights(self._task)

    def shared_backbone(self) -> keras.Model:
        """For a user, who may train it. From here on the word caches must check its weights at each call."""
        self._is_shared = True
        for pipeline in (self._task, vars(self).get("embedder")):
            if pipeline:
                self._watch_weights(pipeline)
        return self.backbone

    def current(self) -> StoredModel:
        """With the weights that the backbone has now."""
        weights = self.stored.weights | (weights_of(self.backbone) if self._is_shared else {})
        return dataclasses.replace(self.stored, weights=weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedModel, (self.current(), self.source, self._window, self.runtime)

    def _watch_weights(self, pipeline: TextPipeline) -> None:
        if pipeline.cache:
            pipeline.cache.weights_may_change.assign(self._is_shared)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return self._task.tokenizer if self._task else self.stored.tokenizer()

    @cached_property
    def embedder(self) -> Embedder:
        require_tensorflow()
        self._watch_weights(embedder := Embedder(self.tokenizer, self.backbone, self._window))
        return embedder

    def prepare_pooling(self, pooling: str) -> SentencePooling | None:
        """The model's own pooling, if that is asked for. It warns once of a pooler that was not trained."""
        if pooling == "pooler" and not self._has_checked_pooler:
            self._has_checked_pooler = True
            warn_if_pooler_is_untrained(self.stored, self.source)
        return checked_pooling(self.stored, self.source) if pooling == "model" else None

    @cached_property
    def filler(self) -> MaskFiller:
        return MaskFiller(self.stored, self.source, self.embedder)

    @property
    def task(self) -> Task:
        require_tensorflow()
        return self._task or load_task(self.stored, self.source)  # which raises the right error


def require_tensorflow() -> None:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise InputError(
            f"Keras runs on {backend}, where only `backbone` and `preprocess` work; "
            "set KERAS_BACKEND=tensorflow"
        )


def plain_inputs(
    model: StoredModel, tokenizer: Tokenizer, examples: Sequence[Example], width: int | None
) -> dict[str, np.ndarray]:
    length = model.config.max_position_embeddings if width is None else width
    model.check_length(length)
    texts = [tokenizer(strings([example.text for example in examples]))]
    if examples and examples[0].text_pair is not None:
        texts.append(tokenizer(strings([example.text_pair for example in examples])))
    if cut := count_too_long(texts, length, tokenizer.special):
        log.warning("%d texts were truncated to %d tokens", cut, length)
    batch = Batcher(model.config, tokenizer.wordpieces, Layout(fast=False))(
        *fit(texts, length, tokenizer.special)
    )
    segment_ids = batch.get("segment_ids", 0 * batch["example_ids"])
    arrays = {"input_ids": batch["input_ids"].numpy(), "segment_ids": segment_ids.numpy()}
    padding = [(0, 0), (0, length - arrays["segment_ids"].shape[1] if width else 0), (0, 0)]
    pad_ids = {
        "input_ids": 0 if model.config.reads_characters else model.config.pad_token_id,
        "segment_ids": 0,
    }
    return {
        name: np.pad(ids, padding[: ids.ndim], constant_values=pad_ids[name]) for name, ids in arrays.items()
    }


def load_tasks(source: str, tagger: str | None, runtime: Runtime) -> tuple[Task, Task | None]:
    task = LoadedModel(open_model(source), source, runtime=runtime).task
    return task, LoadedModel(open_tagger(tagger), tagger, runtime=runtime).task if tagger else None
