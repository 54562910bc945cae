"""Writes a model for PyTorch users: the authors' Hub layout, or transformers' for a wordpiece BERT."""

import dataclasses
from pathlib import Path
from typing import Any

import safetensors.numpy

from charbert_tf.checkpoints import foreign_files
from charbert_tf.checkpoints.folder import CONFIG_FILE, StoredModel
from charbert_tf.checkpoints.foreign_config import config_to_foreign
from charbert_tf.checkpoints.torch_layout import DECODER_BIAS, MLM_BIAS, to_torch_layout
from charbert_tf.io.writing import replacing, write_json
from charbert_tf.settings.task_table import TASKS
from charbert_tf.text.vocabulary_file import write_vocabulary

FINE_TUNED_FIELD = "charbert_tf_fine_tuned"  # what id2label cannot say: the task, its length and markers
GRAFTED_FIELD, TRAINED_LENGTH_FIELD = "charbert_tf_grafted", "charbert_tf_trained_length"
# transformers' class for questions has another name for the same head, so ours goes as a tagger's.
_HEAD_CLASSES = {"tagging": "ForTokenClassification", "answering": "ForTokenClassification"}


def write_torch_folder(model: StoredModel, folder: Path) -> None:
    tensors = to_torch_layout(model.weights, model.config)
    if model.config.reads_characters and MLM_BIAS in tensors:
        tensors[DECODER_BIAS] = tensors[MLM_BIAS]  # in an untied head, transformers looks for both
    with replacing(folder) as scratch:
        write_json(scratch / CONFIG_FILE, _config_fields(model))
        write_json(scratch / foreign_files.TOKENIZER_CONFIG_FILE, _tokenizer_fields(model))
        safetensors.numpy.save_file(tensors, scratch / foreign_files.SAFETENSORS_FILE, {"format": "pt"})
        if model.mlm_vocabulary is not None:
            write_vocabulary(scratch / foreign_files.MLM_VOCABULARY_FILE, model.mlm_vocabulary)
        if model.wordpieces is not None:
            write_vocabulary(scratch / foreign_files.WORDPIECES_FILE, model.wordpieces)


def _config_fields(model: StoredModel) -> dict[str, Any]:
    family = "CharacterBert" if model.config.reads_characters else "Bert"
    fields = {"architectures": [family + _class_ending(model)], **config_to_foreign(model.config)}
    fields |= {GRAFTED_FIELD: model.grafted, TRAINED_LENGTH_FIELD: model.trained_length}
    if model.mlm_vocabulary is not None:
        fields["mlm_vocab_size"] = len(model.mlm_vocabulary)
    if model.fine_tuned and model.is_fine_tuned:
        fields["id2label"] = dict(enumerate(model.fine_tuned.labels))
        fields["label2id"] = {label: id_ for id_, label in enumerate(model.fine_tuned.labels)}
        fields[FINE_TUNED_FIELD] = dataclasses.asdict(model.fine_tuned)
    return fields


def _class_ending(model: StoredModel) -> str:
    if model.fine_tuned and model.is_fine_tuned:
        return _HEAD_CLASSES.get(TASKS[model.fine_tuned.task].kind, "ForSequenceClassification")
    if model.has("masked_word_head"):
        return "ForPreTraining" if model.has("next_sentence_head") else "ForMaskedLM"
    return "Model"


def _tokenizer_fields(model: StoredModel) -> dict[str, Any]:
    return {"do_lower_case": model.do_lower_case, "model_max_length": model.config.max_position_embeddings}
