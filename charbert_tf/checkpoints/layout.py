"""The one table of our weights' names in the authors' and transformers' checkpoints."""

from collections.abc import Iterator
from dataclasses import dataclass

from charbert_tf.modeling.config import NUM_CHARACTER_IDS, ModelConfig


@dataclass(frozen=True)
class Entry:
    """One tensor of theirs. Those of the backbone are named without a prefix such as `bert.`."""

    name: str
    shape: tuple[int, ...]
    paths: tuple[str, ...]  # our weights, which lie one after another along its first axis
    transposed: bool = False  # PyTorch has a kernel's axes in the reverse order

    @property
    def part(self) -> str:
        return self.paths[0].split("/")[0]


def layout(config: ModelConfig, num_words: int = 0, num_labels: int = 0) -> list[Entry]:
    """Every tensor that a model may have. `num_words` sizes a character model's MLM head."""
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
