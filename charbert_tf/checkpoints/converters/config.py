"""Converts between ModelConfig and a BERT config: transformers', the authors', or Google's."""

import dataclasses
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.configs import config_from_json
from charbert_tf.errors import InputError
from charbert_tf.modeling.config import ModelConfig

_CNN_FIELDS = ("character_embeddings_dim", "cnn_activation", "cnn_filters", "num_highway_layers")
# Fields that would change what the model computes, and the values that are supported.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "model_type": ("bert", "character_bert"),
    "position_embedding_type": ("absolute",),
    "is_decoder": (False,),
    "add_cross_attention": (False,),
    "max_word_length": (50,),
}


def check_architecture(fields: Any, source: Path | str) -> None:
    if not isinstance(fields, dict):
        raise InputError(f"{source}: expected a JSON object, found {fields!r:.40}")
    for name, values in _SUPPORTED.items():
        if fields.get(name) not in (None, *values):
            raise InputError(
                f"{source}: {name} is {fields[name]!r}; only {' or '.join(map(repr, values))} is supported"
            )
    # A wrong default for this field would go unnoticed, since no tensor's shape depends on it.
    if "num_attention_heads" not in fields:
        raise InputError(f"{source}: it has no num_attention_heads, so it is not the config of a BERT")


def config_from_bert_json(fields: Any, source: Path, reads_characters: bool | None = None) -> ModelConfig:
    """The authors' 2020 models have a plain BERT's config, so `reads_characters` can override it.

    Google's "gelu" is the tanh approximation. Like transformers, we run its weights with the exact one.
    """
    check_architecture(fields, source)
    if reads_characters is None:
        reads_characters = fields.get("model_type") == "character_bert"
    ours = {
        field.name: fields[field.name] for field in dataclasses.fields(ModelConfig) if field.name in fields
    }
    if not reads_characters and type(fields.get("vocab_size")) is not int:
        raise InputError(f"{source}: vocab_size is missing, or is not a whole number")
    ours["wordpiece_vocab_size"] = None if reads_characters else fields["vocab_size"]
    return config_from_json(ours, source)


def config_to_bert_json(config: ModelConfig) -> dict[str, Any]:
    fields = dataclasses.asdict(config)
    vocab_size = fields.pop("wordpiece_vocab_size")
    if config.reads_characters:
        return {"model_type": "character_bert", **fields, "max_word_length": 50, "tie_word_embeddings": False}
    for name in _CNN_FIELDS:
        if fields[name] == getattr(ModelConfig, name):
            del fields[name]
    return {"model_type": "bert", **fields, "vocab_size": vocab_size, "tie_word_embeddings": True}
