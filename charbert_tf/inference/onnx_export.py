"""`export --format=onnx`: files that a client runs with ONNX Runtime and `tokenizers` alone."""

from pathlib import Path

import keras
import tensorflow as tf

from charbert_tf.checkpoints.folder import HeadConfig, StoredModel
from charbert_tf.errors import import_extra
from charbert_tf.inference.onnx_graphs import Tensors, write_onnx
from charbert_tf.io.writing import replacing, write_json, write_text
from charbert_tf.text.characters import MAX_WORD_WIDTH
from charbert_tf.text.portable import tokenizer_json


def export_onnx(
    model: StoredModel, network: keras.Layer, head: HeadConfig | None, folder: Path, int8: bool
) -> None:
    """`network` is the head's, or else the backbone. docs/onnx.md describes the files."""
    import_extra("tf2onnx", "onnx", "--format=onnx")  # before a folder is made
    backbone, config = getattr(network, "backbone", network), model.config
    matrix, vector = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None], tf.int32)
    names = ["input_ids", "example_ids", "position_ids", *["segment_ids"] * config.reads_segments]
    specs = dict.fromkeys(names, matrix) | {"cls_indices": vector}
    specs |= {name: (vector, matrix)[rank - 1] for name, rank in getattr(network, "own_inputs", {}).items()}
    if config.reads_characters:
        specs["word_vectors"] = tf.TensorSpec([None, config.hidden_size])

    def outputs(inputs: Tensors) -> Tensors:
        return {"logits": network(inputs)} if head else dict(backbone(inputs))

    with replacing(folder) as scratch:
        write_onnx(outputs, specs, network.weights, scratch / "model.onnx", int8)
        if config.reads_characters:  # in float32, since a client runs it once for each distinct word
            write_onnx(
                lambda inputs: {"word_vectors": backbone.embedder([inputs["character_ids"]])},
                {"character_ids": tf.TensorSpec([None, MAX_WORD_WIDTH], tf.int32)},
                backbone.embedder.weights,
                scratch / "words.onnx",
            )
        subwords = model.tokenizer_json
        write_text(
            scratch / "tokenizer.json",
            subwords or tokenizer_json(model.do_lower_case, model.wordpieces, model.special_tokens),
        )
        if head:
            write_json(scratch / "head.json", head.to_json())
