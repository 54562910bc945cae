"""Imports a folder in the authors', transformers' or Google's layout."""

import logging
from pathlib import Path

import numpy as np

from charbert_tf.checkpoints.converters import files as foreign_files
from charbert_tf.checkpoints.converters.config import check_architecture, config_from_foreign
from charbert_tf.checkpoints.converters.pytorch import (
    FINE_TUNED_FIELD,
    GRAFTED_FIELD,
    TRAINED_LENGTH_FIELD,
    from_torch_layout,
    has_character_cnn,
)
from charbert_tf.checkpoints.converters.tf1 import read_tf1_weights
from charbert_tf.checkpoints.converters.tokenizer import read_casing, read_wordpieces
from charbert_tf.checkpoints.converters.torch_pickle import read_torch_file
from charbert_tf.checkpoints.folder import StoredModel, head_config_from_json, length_from_json, read_tensors
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_json
from charbert_tf.text.vocabulary import keep_ids, read_entries

log = logging.getLogger(__name__)


def read_foreign(folder: Path, source: str, weights_name: str | None = None) -> StoredModel:
    """`source` is the user's name for the checkpoint. `weights_name` picks one of the folder's files."""
    config_path = _config_path(folder)
    fields = read_json(config_path)
    check_architecture(fields, config_path)  # before the long wait for the weights
    weights_name = weights_name or foreign_files.choose_weights([path.name for path in folder.iterdir()])
    if weights_name is None:
        raise InputError(f"{folder}: {foreign_files.NO_WEIGHTS}")

    path, fine_tuned = folder / weights_name, None
    if path.suffix == ".index":
        config = config_from_foreign(fields, config_path, reads_characters=False)
        weights = read_tf1_weights(path.with_suffix(""), config, source)
    else:
        tensors = _read_weights_file(path)
        config = config_from_foreign(fields, config_path, has_character_cnn(tensors) or None)
        if FINE_TUNED_FIELD in fields and "classifier.weight" in tensors:
            fine_tuned = head_config_from_json(fields[FINE_TUNED_FIELD], config_path)
        weights = from_torch_layout(tensors, config, source, len(fine_tuned.labels) if fine_tuned else None)

    mlm_vocabulary = wordpieces = None
    if config.wordpiece_vocab_size is not None:
        wordpieces = read_wordpieces(folder, config.wordpiece_vocab_size, source)
    elif "masked_word_head/words" in weights:
        mlm_vocabulary = _read_mlm_vocabulary(folder, len(weights["masked_word_head/words"]), source)
        if mlm_vocabulary is None:
            weights = {name: value for name, value in weights.items() if "masked_word_head/" not in name}
    do_lower_case = read_casing(folder, wordpieces, source)
    length = length_from_json(fields, TRAINED_LENGTH_FIELD, config_path)
    grafted = fields.get(GRAFTED_FIELD) is True
    model = StoredModel(
        config, weights, do_lower_case, mlm_vocabulary, wordpieces, fine_tuned, length, grafted
    )
    log.info("Imported %s (%s): %s", source, weights_name, _summary(model))
    return model


def _config_path(folder: Path) -> Path:
    for name in foreign_files.CONFIG_FILES:
        if (folder / name).is_file():
            return folder / name
    raise InputError(f"{folder}: it is not a model: it has no {' or '.join(foreign_files.CONFIG_FILES)}")


def _read_weights_file(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        if file.read(64).startswith(b"version https://git-lfs"):
            raise InputError(f"{path}: it is a Git LFS pointer, not the weights; run `git lfs pull`")
    return read_tensors(path)[0] if path.suffix == ".safetensors" else read_torch_file(path)


def _read_mlm_vocabulary(folder: Path, size: int, source: str) -> tuple[str, ...] | None:
    path = folder / foreign_files.MLM_VOCABULARY_FILE
    if not path.is_file():
        log.warning("%s: the MLM head is left out, as there is no %s to name its words", source, path.name)
        return None
    entries = [entry.strip() for entry in read_entries(path)]
    if len(entries) > size:  # then a blank line has no id, which is how the authors read the file
        entries = [entry for entry in entries if entry]
    if len(entries) != size:
        raise InputError(f"{path}: it has {len(entries):,} words, but the MLM head scores {size:,}")
    return keep_ids(entries, source)


def _summary(model: StoredModel) -> str:
    kind = "CharacterBERT" if model.config.reads_characters else "wordpiece BERT"
    parts = ", ".join(sorted({name.split("/")[0] for name in model.weights}))
    return (
        f"{'uncased' if model.do_lower_case else 'cased'} {kind}, {model.config.num_hidden_layers} layers, "
        f"{sum(value.size for value in model.weights.values()):,} parameters in {parts}"
    )
