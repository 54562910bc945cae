"""Imports a checkpoint in the layout of the CharacterBERT authors, of transformers or of Google's BERT."""

import logging
from pathlib import Path

import numpy as np

from charbert_tf.checkpoints.converters import files
from charbert_tf.checkpoints.converters.config import check_architecture, config_from_bert_json
from charbert_tf.checkpoints.converters.pytorch import (
    FINE_TUNED_FIELD,
    OWN_FIELD_PREFIX,
    from_torch_layout,
    has_character_cnn,
)
from charbert_tf.checkpoints.converters.tf1 import read_tf1_weights
from charbert_tf.checkpoints.converters.torch_pickle import read_torch_file
from charbert_tf.checkpoints.folder import HeadConfig, StoredModel, read_tensors, with_history
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import from_json, read_json

log = logging.getLogger(__name__)


def import_checkpoint(folder: Path, source: str, weights_name: str | None = None) -> StoredModel:
    """`source` is the user's name for the checkpoint. `weights_name` picks one of the folder's files."""
    names = [path.name for path in folder.iterdir()]
    if (config_name := files.choose_config(names)) is None:
        raise InputError(f"{folder}: {files.NO_CONFIG}")
    config_path = folder / config_name
    fields = read_json(config_path)
    check_architecture(fields, config_path)  # before the weights, which are slow to read
    weights_name = weights_name or files.choose_weights(names)
    if weights_name is None:
        raise InputError(f"{folder}: {files.NO_WEIGHTS}")

    path, fine_tuned = folder / weights_name, None
    if path.suffix == ".index":
        config = config_from_bert_json(fields, config_path, reads_characters=False)
        weights = read_tf1_weights(path.with_suffix(""), config, source)
    else:
        tensors = _read_weights_file(path)
        config = config_from_bert_json(fields, config_path, has_character_cnn(tensors) or None)
        if FINE_TUNED_FIELD in fields and "classifier.weight" in tensors:
            fine_tuned = from_json(HeadConfig, fields[FINE_TUNED_FIELD], config_path)
        weights = from_torch_layout(tensors, config, source, len(fine_tuned.labels) if fine_tuned else None)

    mlm_vocabulary = wordpieces = None
    if config.wordpiece_vocab_size is not None:
        wordpieces = files.read_wordpieces(folder, config.wordpiece_vocab_size, source)
    elif "masked_word_head/words" in weights:
        mlm_vocabulary = files.read_mlm_vocabulary(folder, len(weights["masked_word_head/words"]), source)
        if mlm_vocabulary is None:
            weights = {name: value for name, value in weights.items() if "masked_word_head/" not in name}
    do_lower_case = files.read_casing(folder, wordpieces, source)
    model = StoredModel(config, weights, do_lower_case, mlm_vocabulary, wordpieces, fine_tuned)
    model = with_history(model, fields, config_path, OWN_FIELD_PREFIX)
    log.info("Imported %s (%s): %s", source, weights_name, _summary(model))
    return model


def _read_weights_file(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError(f"{path}: it is a Git LFS pointer, not the weights; run `git lfs pull`")
    return read_tensors(path)[0] if path.suffix == ".safetensors" else read_torch_file(path)


def _summary(model: StoredModel) -> str:
    kind = "CharacterBERT" if model.config.reads_characters else "wordpiece BERT"
    parts = ", ".join(sorted({name.split("/")[0] for name in model.weights}))
    return (
        f"{'uncased' if model.do_lower_case else 'cased'} {kind}, {model.config.num_hidden_layers} layers, "
        f"{sum(value.size for value in model.weights.values()):,} parameters in {parts}"
    )
