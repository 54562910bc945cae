"""Runs a backbone's large matrix products on ONNX Runtime, from within our TensorFlow graphs.

Tokenising, the word cache, packing, the heads and decoding stay as they are, so every head and family works.
"""

import functools
import hashlib
import importlib.metadata
import logging
from collections.abc import Callable, Hashable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from charbert_tf.checkpoints.folder import StoredModel
from charbert_tf.errors import import_extra
from charbert_tf.inference.onnx_graphs import Tensors, write_onnx
from charbert_tf.io.download import cache_dir
from charbert_tf.modeling.backbone import BaseBackbone

log = logging.getLogger(__name__)

_IDS = ("position_ids", "segment_ids", "output_columns")


def move_to_onnx(backbone: BaseBackbone, model: StoredModel, int8: bool) -> None:
    """The transformer layers move, and with `int8` a character CNN's dense layers too."""
    import_extra("onnxruntime", "onnx", "--runtime=onnx")
    key = (model.with_fingerprint().sha256, model.config, int8, importlib.metadata.version("charbert-tf"))
    size, layers = model.config.hidden_size, model.config.num_hidden_layers

    def encode(given: Tensors) -> list[tf.Tensor]:
        return backbone.encode(given["vectors"], given["example_ids"], given, False)

    encoder = _OnnxPart("encoder", encode, (layers + 1, size), backbone, key, int8)

    def run_encoder(embedded: tf.Tensor, example_ids: tf.Tensor, inputs: Tensors) -> list[tf.Tensor]:
        ids = {"example_ids": example_ids} | {name: inputs[name] for name in _IDS if name in inputs}
        ids = {name: tf.cast(values, tf.int32) for name, values in ids.items()}
        return encoder(embedded, ids)

    backbone.compiled_encoder = run_encoder
    if int8 and model.config.reads_characters:
        cnn = backbone.embedder
        dense = _OnnxPart(
            "CNN", lambda given: [cnn.dense_layers(given["vectors"])], (1, size), cnn, key, int8
        )
        cnn.compiled_dense_layers = lambda maxima: dense(maxima, {})[0]


class _OnnxPart:
    """A function of a layer's weights, which is converted when it is first traced."""

    def __init__(
        self,
        name: str,
        function: Callable[[Tensors], list[tf.Tensor]],
        outputs: tuple[int, int],
        layer: keras.Layer,
        key: Hashable,
        int8: bool,
    ) -> None:
        """`outputs` is how many the function has, and the size of their last axis."""
        self._name, self._function, self._layer, self._key, self._int8 = name, function, layer, key, int8
        self._outputs, self._session = outputs, functools.cache(self._open)

    def __call__(self, vectors: tf.Tensor, ids: Tensors) -> list[tf.Tensor]:
        """`vectors` is [..., any size] and `ids` are matrices. Each output is [..., size]."""
        feeds, unknown = {"vectors": vectors, **ids}, [None] * (vectors.shape.rank - 1)
        outputs, size = self._outputs
        with tf.init_scope():  # this is called while a graph is being traced
            session = self._session(tf.TensorSpec([*unknown, vectors.shape[-1]]), *ids)
        needed, names = {node.name for node in session.get_inputs()}, [f"output_{n}" for n in range(outputs)]

        def run(*values: np.ndarray) -> list[np.ndarray]:
            if not values[0].size:
                return [np.zeros((*values[0].shape[:-1], size), np.float32)] * outputs
            given = dict(zip(feeds, values, strict=True))
            return list(session.run(names, {name: given[name] for name in needed}))

        results = tf.numpy_function(run, list(feeds.values()), [tf.float32] * outputs, stateful=False)
        return [tf.ensure_shape(result, [*unknown, size]) for result in tf.nest.flatten(results)]

    def _open(self, vectors: tf.TensorSpec, *ids: str) -> Any:
        specs = {"vectors": vectors} | dict.fromkeys(ids, tf.TensorSpec([None, None], tf.int32))

        def named(given: Tensors) -> Tensors:
            return {f"output_{number}": output for number, output in enumerate(self._function(given))}

        name = hashlib.sha256(repr((self._key, self._name, list(specs))).encode()).hexdigest()[:32]
        if not (path := cache_dir() / "onnx" / f"{name}.onnx").exists():
            log.info(
                "Converting the %s to ONNX. It is kept in %s for the next time.", self._name, path.parent
            )
            write_onnx(named, specs, self._layer.weights, path, self._int8)
        library = import_extra("onnxruntime", "onnx", "--runtime=onnx")
        options = library.SessionOptions()
        options.intra_op_num_threads = tf.config.threading.get_intra_op_parallelism_threads()
        # Between its calls TensorFlow needs the cores, so its threads must not wait for work by spinning.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 3
        return library.InferenceSession(path, options, ["CPUExecutionProvider"])
