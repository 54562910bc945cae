"""Maps our weight paths to the tensor names of the authors and transformers, and imports by that table."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from charbert_tf.errors import InputError
from charbert_tf.modeling.config import NUM_CHARACTER_IDS, ModelConfig

log = logging.getLogger(__name__)

_INSIDE_BACKBONE = re.compile(r"((character_)?bert[./])?(embeddings|encoder|pooler)[./]")
_FLOAT_TYPES = ("float16", "bfloat16", "float32", "float64")
_POOLER = "backbone/pooler/"


@dataclass(frozen=True)
class Entry:
    """One tensor of a PyTorch checkpoint. The backbone's are named without a prefix such as `bert.`."""

    name: str
    shape: tuple[int, ...]
    paths: tuple[str, ...]  # our weights, which are concatenated along its first axis
    transposed: bool = False  # PyTorch has a kernel's axes in the reverse order

    @property
    def part(self) -> str:
        return self.paths[0].split("/")[0]


def layout(config: ModelConfig, num_words: int = 0, num_labels: int = 0) -> list[Entry]:
    """Every tensor that a model may have. `num_words` is a character model's MLM vocabulary size."""
    return [
        *_backbone(config),
        *_masked_word_head(config, config.wordpiece_vocab_size or num_words),
        *_dense("cls.seq_relationship", config.hidden_size, 2, "next_sentence_head/logits"),
        *_dense("classifier", config.hidden_size, num_labels, "classifier_head/logits"),
    ]


def _backbone(config: ModelConfig) -> Iterator[Entry]:
    size, inner = config.hidden_size, config.intermediate_size
    if config.wordpiece_vocab_size is None:
        yield from _character_cnn(config, "embeddings.word_embeddings", "backbone/character_cnn")
    for name, rows, path in (
        ("word", config.wordpiece_vocab_size, "wordpieces"),
        ("position", config.max_position_embeddings, "positions"),
        ("token_type", config.type_vocab_size, "segments"),
    ):
        if rows is not None:
            yield Entry(
                f"embeddings.{name}_embeddings.weight", (rows, size), (f"backbone/{path}/embeddings",)
            )
    yield from _norm("embeddings.LayerNorm", size, "backbone/embedding_norm")
    for index in range(config.num_hidden_layers):
        name, path = f"encoder.layer.{index}", f"backbone/layer_{index}"
        for role in ("query", "key", "value"):
            yield from _dense(f"{name}.attention.self.{role}", size, size, f"{path}/{role}")
        yield from _dense(f"{name}.attention.output.dense", size, size, f"{path}/attention_output")
        yield from _norm(f"{name}.attention.output.LayerNorm", size, f"{path}/attention_norm")
        yield from _dense(f"{name}.intermediate.dense", size, inner, f"{path}/intermediate")
        yield from _dense(f"{name}.output.dense", inner, size, f"{path}/feed_forward_output")
        yield from _norm(f"{name}.output.LayerNorm", size, f"{path}/feed_forward_norm")
    yield from _dense("pooler.dense", size, size, "backbone/pooler")


def _character_cnn(config: ModelConfig, name: str, path: str) -> Iterator[Entry]:
    size = config.character_embeddings_dim
    features = sum(count for _, count in config.cnn_filters)
    table_shape = (NUM_CHARACTER_IDS, size)
    yield Entry(f"{name}._char_embedding_weights", table_shape, (f"{path}/characters/embeddings",))
    for index, (width, count) in enumerate(config.cnn_filters):
        theirs, ours = f"{name}.char_conv_{index}", f"{path}/convolution_{index}"
        yield Entry(f"{theirs}.weight", (count, size, width), (f"{ours}/kernel",), transposed=True)
        yield Entry(f"{theirs}.bias", (count,), (f"{ours}/bias",))
    for index in range(config.num_highway_layers):
        theirs, ours = f"{name}._highways._layers.{index}", f"{path}/highway_{index}"
        yield from _dense(theirs, features, 2 * features, f"{ours}/transform", f"{ours}/gate")
    yield from _dense(f"{name}._projection", features, config.hidden_size, f"{path}/projection")


def _masked_word_head(config: ModelConfig, num_words: int) -> Iterator[Entry]:
    size = config.hidden_size
    yield from _dense("cls.predictions.transform.dense", size, size, "masked_word_head/transform")
    yield from _norm("cls.predictions.transform.LayerNorm", size, "masked_word_head/norm")
    yield Entry("cls.predictions.bias", (num_words,), ("masked_word_head/bias",))
    if config.reads_characters:
        yield Entry("cls.predictions.decoder.weight", (num_words, size), ("masked_word_head/words",))


def _dense(name: str, inputs: int, outputs: int, *layers: str) -> Iterator[Entry]:
    yield Entry(f"{name}.weight", (outputs, inputs), tuple(f"{x}/kernel" for x in layers), transposed=True)
    yield Entry(f"{name}.bias", (outputs,), tuple(f"{x}/bias" for x in layers))


def _norm(name: str, size: int, layer: str) -> Iterator[Entry]:
    yield Entry(f"{name}.weight", (size,), (f"{layer}/gamma",))
    yield Entry(f"{name}.bias", (size,), (f"{layer}/beta",))


def import_weights(
    tensors: Mapping[str, np.ndarray], table: Sequence[Entry], config: ModelConfig, source: str
) -> dict[str, np.ndarray]:
    """The backbone must be complete, and so must any head that is present."""
    present = [entry for entry in table if entry.name in tensors]
    parts = {"backbone", *(entry.part for entry in present)}
    has_pooler = any(entry.paths[0].startswith(_POOLER) for entry in present)
    weights: dict[str, np.ndarray] = {}
    for entry in table:
        if entry.part in parts and (has_pooler or not entry.paths[0].startswith(_POOLER)):
            weights |= _convert(entry, tensors, source)

    unused = sorted(set(tensors) - {entry.name for entry in table})
    for name in filter(_INSIDE_BACKBONE.match, unused):
        raise InputError(f"{source}: the config has no place for the tensor {name}")
    if unused:
        more = f" and {len(unused) - 6} more" if len(unused) > 6 else ""
        log.warning("%s: tensors not used: %s%s", source, ", ".join(unused[:6]), more)
    if not has_pooler:
        log.warning("%s has no pooler, so it gets a new one: pooled vectors need fine-tuning", source)
        weights |= _new_pooler(config)
    return weights


def _convert(entry: Entry, tensors: Mapping[str, np.ndarray], source: str) -> dict[str, np.ndarray]:
    if entry.name not in tensors:
        raise InputError(f"{source}: the tensor {entry.name} is missing")
    tensor = tensors[entry.name]
    if tensor.shape != entry.shape:
        raise InputError(
            f"{source}: the tensor {entry.name} has shape {tensor.shape}, "
            f"but the config calls for {entry.shape}"
        )
    if tensor.dtype.name not in _FLOAT_TYPES:
        raise InputError(f"{source}: the tensor {entry.name} is {tensor.dtype}; use an unquantised model")
    return {
        path: np.array(piece.T if entry.transposed else piece, np.float32, order="C")
        for path, piece in zip(entry.paths, np.split(tensor, len(entry.paths)), strict=True)
    }


def _new_pooler(config: ModelConfig) -> dict[str, np.ndarray]:
    # RandomState's stream never changes between NumPy versions, so a checkpoint always gives the same model.
    normal = np.random.RandomState(0).standard_normal((config.hidden_size, config.hidden_size))
    return {
        f"{_POOLER}kernel": (normal.clip(-2, 2) * config.initializer_range).astype(np.float32),
        f"{_POOLER}bias": np.zeros(config.hidden_size, np.float32),
    }
