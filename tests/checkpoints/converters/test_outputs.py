"""Imported models give the same outputs as in PyTorch."""

import numpy as np
import pytest
import tensorflow as tf

from charbert_tf.checkpoints.hub import HubUnavailableError
from charbert_tf.checkpoints.sources import AUTHORS_MEDICAL_MODEL, open_model
from charbert_tf.checkpoints.weights import load_weights
from charbert_tf.modeling.encoders.bert import Backbone
from charbert_tf.modeling.heads import Pretrainer
from charbert_tf.text.characters import character_ids

# The start of the [CLS] vector of "hello world !", from the tests of helboukkouri/character-bert.
PUBLISHED = {
    "helboukkouri/character-bert": [-0.065009, 0.282772, -0.292036, -0.156121, 0.16317],
    AUTHORS_MEDICAL_MODEL: [-0.263793, 0.168549, -0.124364, -0.129445, 0.003586],
}


def backbone_from_hub(repo_id):
    try:
        stored = open_model(repo_id)
    except HubUnavailableError as error:
        pytest.skip(str(error))
    backbone = Backbone(stored.config)
    load_weights(backbone, stored.weights, repo_id)
    return backbone


@pytest.mark.parametrize("name", ["bert", "character_bert"])
def test_a_tiny_model_with_its_heads(samples, torch_outputs, name):
    stored, expected = open_model(str(samples / name)), torch_outputs[name]
    network = Pretrainer(stored.config, len(stored.wordpieces or stored.mlm_vocabulary))
    load_weights(network, stored.weights, name)
    ids = (
        tf.constant(expected["input_ids"])
        if name == "bert"
        else character_ids(tf.constant(expected["words"]))
    )
    logits = network({"input_ids": ids[None], "masked_indices": tf.range(len(ids))})
    for head in ("masked_lm", "next_sentence"):
        np.testing.assert_allclose(logits[head], expected[head], rtol=0, atol=1e-5)


def test_bert_base_equals_transformers(torch_outputs):
    backbone, expected = backbone_from_hub("google-bert/bert-base-uncased"), torch_outputs["bert_base"]
    outputs = backbone({name: tf.constant(expected[name]) for name in ("input_ids", "segment_ids")})
    outputs["sequence_output"] = outputs["sequence_output"][np.array(expected["input_ids"]) > 0]
    for name, vectors in outputs.items():
        np.testing.assert_allclose(vectors[:, ::96], expected[name], rtol=0, atol=1e-4)
    assert backbone.count_params() == 109_482_240


@pytest.mark.parametrize("repo_id", PUBLISHED)
def test_the_authors_models_give_their_published_values(repo_id):
    backbone = backbone_from_hub(repo_id)
    outputs = backbone(character_ids(tf.constant(["[CLS]", "hello", "world", "!", "[SEP]"]))[None])
    np.testing.assert_allclose(outputs["sequence_output"][0, 0, :5], PUBLISHED[repo_id], rtol=0, atol=1e-4)
    assert backbone.count_params() == 104_603_760
