"""Converts between our weights and the PyTorch layout that the authors and transformers use."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from charbert_tf.checkpoints.converters import files
from charbert_tf.checkpoints.converters.config import config_to_bert_json
from charbert_tf.checkpoints.converters.weight_names import Entry, import_weights, layout
from charbert_tf.checkpoints.folder import CONFIG_FILE, StoredModel, history_fields
from charbert_tf.errors import InputError
from charbert_tf.io.writing import replacing, write_json
from charbert_tf.modeling.config import ModelConfig
from charbert_tf.text.vocabulary import write_vocabulary

log = logging.getLogger(__name__)

MLM_BIAS = "cls.predictions.bias"
DECODER_BIAS = "cls.predictions.decoder.bias"  # a second name for MLM_BIAS
_DECODER = "cls.predictions.decoder.weight"
_PREFIXES = ("character_bert.", "bert.")
_BUFFERS = ("embeddings.position_ids", "embeddings.token_type_ids")  # not weights

FINE_TUNED_FIELD = "charbert_tf_fine_tuned"  # the task, its sequence length and its markers
OWN_FIELD_PREFIX = "charbert_tf_"  # marks the fields of config.json that transformers does not know


def has_character_cnn(tensors: Mapping[str, np.ndarray]) -> bool:
    return any("word_embeddings.char_conv_" in name for name in tensors)


def from_torch_layout(
    tensors: Mapping[str, np.ndarray], config: ModelConfig, source: str, num_labels: int | None = None
) -> dict[str, np.ndarray]:
    """Our weights, in float32. `classifier.*` is imported only if `num_labels` is given."""
    prefix = next((p for p in _PREFIXES if any(name.startswith(p) for name in tensors)), "")
    tensors = {name: value for name, value in tensors.items() if not name.endswith(_BUFFERS)}
    if DECODER_BIAS in tensors:  # if the two differ, this is the one that PyTorch uses
        tensors[MLM_BIAS] = tensors.pop(DECODER_BIAS)
    if not config.reads_characters and _DECODER in tensors:
        decoder = tensors.pop(_DECODER)
        if not np.array_equal(decoder, tensors.get(f"{prefix}embeddings.word_embeddings.weight", decoder)):
            log.warning(
                "%s: the MLM head is dropped, since %s is not tied to the embeddings", source, _DECODER
            )
            tensors = {name: value for name, value in tensors.items() if "cls.predictions." not in name}

    has_old_names = any(name.endswith("LayerNorm.gamma") for name in tensors)
    num_words = tensors[MLM_BIAS].size if MLM_BIAS in tensors else 0
    table = [
        dataclasses.replace(entry, name=_full_name(entry, prefix, has_old_names))
        for entry in layout(config, num_words, num_labels or 0)
        if num_labels or entry.part != "classifier_head"
    ]
    return import_weights(tensors, table, config, source)


def to_torch_layout(weights: Mapping[str, np.ndarray], config: ModelConfig) -> dict[str, np.ndarray]:
    """The inverse of `from_torch_layout`."""
    prefix = "character_bert." if config.reads_characters else "bert."
    parts = {path.split("/")[0] for path in weights}
    table = [entry for entry in layout(config) if entry.part in parts]
    paths = {path for entry in table for path in entry.paths}
    if missing := paths - set(weights):
        raise InputError(f"the model's tensor {min(missing)} is missing")
    if left_out := set(weights) - paths:
        log.warning("PyTorch's layout has no place for %s", ", ".join(sorted(left_out)))
    tensors = {}
    for entry in table:
        pieces = [weights[path].T if entry.transposed else weights[path] for path in entry.paths]
        tensors[_full_name(entry, prefix)] = np.ascontiguousarray(np.concatenate(pieces))
    return tensors


def _full_name(entry: Entry, prefix: str, has_old_names: bool = False) -> str:
    name = prefix + entry.name if entry.part == "backbone" else entry.name
    if has_old_names:
        return name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
    return name


def write_torch_folder(
    model: StoredModel, folder: Path, head_class: str = "ForSequenceClassification"
) -> None:
    """`head_class` ends the name of the transformers class, if the model is fine-tuned."""
    tensors = to_torch_layout(model.weights, model.config)
    if model.config.reads_characters and MLM_BIAS in tensors:
        tensors[DECODER_BIAS] = tensors[MLM_BIAS]  # in an untied head, transformers looks for both
    with replacing(folder) as scratch:
        write_json(scratch / CONFIG_FILE, _config_fields(model, head_class))
        write_json(scratch / files.TOKENIZER_CONFIG_FILE, _tokenizer_fields(model))
        safetensors.numpy.save_file(tensors, scratch / files.SAFETENSORS_FILE, {"format": "pt"})
        if model.mlm_vocabulary is not None:
            write_vocabulary(scratch / files.MLM_VOCABULARY_FILE, model.mlm_vocabulary)
        if model.wordpieces is not None:
            write_vocabulary(scratch / files.WORDPIECES_FILE, model.wordpieces)


def _config_fields(model: StoredModel, head_class: str) -> dict[str, Any]:
    family = "CharacterBert" if model.config.reads_characters else "Bert"
    fields = {
        "architectures": [family + _class_ending(model, head_class)],
        **config_to_bert_json(model.config),
    }
    fields |= history_fields(model, OWN_FIELD_PREFIX)
    if model.mlm_vocabulary is not None:
        fields["mlm_vocab_size"] = len(model.mlm_vocabulary)
    if model.fine_tuned and model.is_fine_tuned:
        fields["id2label"] = dict(enumerate(model.fine_tuned.labels))
        fields["label2id"] = {label: id_ for id_, label in enumerate(model.fine_tuned.labels)}
        fields[FINE_TUNED_FIELD] = model.fine_tuned.to_json()
    return fields


def _class_ending(model: StoredModel, head_class: str) -> str:
    if model.is_fine_tuned:
        return head_class
    if model.has("masked_word_head"):
        return "ForPreTraining" if model.has("next_sentence_head") else "ForMaskedLM"
    return "Model"


def _tokenizer_fields(model: StoredModel) -> dict[str, Any]:
    return {"do_lower_case": model.do_lower_case, "model_max_length": model.config.max_position_embeddings}
