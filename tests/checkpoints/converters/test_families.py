"""Importing and writing each family's checkpoints, and what their heads then predict."""

import json
import logging
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from scipy.special import expit, softmax

import charbert_tf
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.data.examples import Example, Splits
from charbert_tf.data.tag_schemes import spans
from charbert_tf.errors import InputError
from charbert_tf.finetuning.head_config import HeadChoice, with_head
from charbert_tf.tasks.entity_decoding import decode
from charbert_tf.tasks.foreign_tags import as_iob2, types_of
from charbert_tf.tasks.loading import load_task
from tests.families import FAMILIES, checkpoint, expected

HEADS = ("mlm", "classification", "multilabel", "regression", "ner", "squad")


def task_of(folder):
    return load_task(open_model(str(folder)), str(folder))


@pytest.mark.parametrize("family", FAMILIES)
def test_every_head_survives_our_folder_and_the_way_back(charbert, family, tmp_path, assert_same_model):
    for head in HEADS:
        source, ours, back = checkpoint(family, head, tmp_path), tmp_path / head, tmp_path / f"{head}_back"
        assert "not used" not in charbert("convert", init_checkpoint=source, output_dir=ours).err
        charbert("convert", init_checkpoint=ours, output_dir=back, layout="pytorch")
        assert_same_model(open_model(str(back)), open_model(str(source)))
        before, after = (safetensors.numpy.load_file(f / "model.safetensors") for f in (source, back))
        assert all(np.array_equal(value, after[name]) for name, value in before.items())
        configs = [json.loads((folder / "config.json").read_text()) for folder in (source, back, ours)]
        assert all(
            configs[1][name] == configs[0][name]
            for name in {*configs[0]} & {*configs[1]} - {"id2label", "label2id"}
        )
        assert configs[2]["format_version"] == 2


def test_a_plain_bert_is_still_written_as_version_1(charbert, samples, tmp_path):
    charbert("convert", init_checkpoint=samples / "bert", output_dir=tmp_path / "ours")
    config = json.loads((tmp_path / "ours" / "config.json").read_text())
    assert config["format_version"] == 1 and "model_type" not in config["model"]


@pytest.mark.parametrize("family", ["distilbert", "roberta", "modernbert"])
def test_a_classifier_gives_the_probabilities_of_transformers_for_texts_and_pairs(family, tmp_path):
    theirs = expected(family)
    model = charbert_tf.load(checkpoint(family, "classification", tmp_path))
    rows = model.predict([theirs["texts"][0], theirs["texts"][2], theirs["pair"]])
    probabilities = softmax(theirs["heads"]["classification"]["logits"], axis=1)
    labels = ["neutral", "entailment", "contradiction"]
    assert [row["label"] for row in rows] == [labels[best] for best in probabilities.argmax(1)]
    np.testing.assert_allclose(
        [[row["probabilities"][n] for n in labels] for row in rows], probabilities, atol=1e-4
    )


def test_several_labels_and_a_score(tmp_path):
    theirs = expected("xlm-roberta")
    text = tf.constant(theirs["texts"][:1])
    served = task_of(checkpoint("xlm-roberta", "multilabel", tmp_path)).serve(text)
    probabilities = expit(theirs["heads"]["multilabel"]["logits"][0])
    np.testing.assert_allclose(served["probabilities"][0], probabilities, atol=1e-4)
    assert served["num_labels"][0] == (probabilities > 0.5).sum()
    score = task_of(checkpoint("xlm-roberta", "regression", tmp_path)).serve(text)["score"]
    np.testing.assert_allclose(score, theirs["heads"]["regression"]["logits"][0], atol=1e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tagger_decodes_the_logits_that_transformers_gives_each_words_first_token(
    family, tmp_path, monkeypatch
):
    task, theirs, seen = task_of(checkpoint(family, "ner", tmp_path)), expected(family), []
    monkeypatch.setattr(
        "charbert_tf.tasks.tagging.as_iob2", lambda *given: seen.append(given) or as_iob2(*given)
    )
    text = tf.constant(theirs["texts"][:1])
    task.serve(text)
    starts = task.tokenizer.words_with_offsets(text).starts.values.numpy()
    first = [next(at for at, (_, end) in enumerate(theirs["offsets"][0]) if end > start) for start in starts]
    np.testing.assert_allclose(seen[0][0], np.array(theirs["heads"]["ner"]["logits"])[first], atol=1e-4)


@pytest.mark.parametrize(
    ("labels", "tags"),
    [
        ("B-X I-X O B-Y I-Y", "B-X I-X O B-Y B-Y"),
        ("B-X I-X O B-Y I-Y", "I-X I-X O I-Y B-Y"),
        ("O S-X B-X I-X E-X U-Y", "B-X E-X O U-Y U-Y"),
        ("O X B-Y", "X X O B-Y B-Y"),
    ],
    ids=["IOB2", "IOB1", "BIOES", "bare"],
)
def test_any_tag_scheme_gives_the_same_entities(labels, tags):
    labels = labels.split()
    logits = tf.one_hot([labels.index(tag) for tag in tags.split()], len(labels)) * 7
    begins = tf.range(5) == 0
    ids = decode(as_iob2(logits, labels, begins), begins).tags.numpy()
    assert types_of(labels) == ["X", "Y"]
    found = spans([["O", "B-X", "I-X", "B-Y", "I-Y"][id_] for id_ in ids])
    assert found == [("X", 0, 2), ("Y", 3, 4), ("Y", 4, 5)]


@pytest.mark.parametrize("family", ["distilbert", "roberta", "modernbert"])
def test_an_answer_is_the_best_span_of_transformers_in_whole_words(family, tmp_path):
    theirs = expected(family)
    served = task_of(checkpoint(family, "squad", tmp_path)).serve(*(tf.constant([t]) for t in theirs["pair"]))
    starts, ends = (theirs["heads"]["squad"][name] for name in ("starts", "ends"))
    offsets, context = theirs["pair_offsets"], theirs["pair"][1]
    inside = [
        at for at, n in enumerate(theirs["pair_sequences"]) if n == 1 and context[slice(*offsets[at])].strip()
    ]
    best, first, last = max((starts[i] + ends[j], i, j) for i in inside for j in inside if 0 <= j - i < 30)
    assert served["score"][0].numpy() == pytest.approx(best - starts[0] - ends[0], abs=1e-4)
    assert context[offsets[first][0] : offsets[last][1]].strip() in served["answer"][0].numpy().decode()


@pytest.mark.parametrize(("family", "mask"), [("roberta", "<mask>"), ("modernbert", "[MASK]")])
def test_fill_mask_gives_the_probabilities_of_transformers(family, mask, tmp_path):
    theirs = expected(family)
    (ours,) = charbert_tf.load(checkpoint(family, "mlm", tmp_path)).fill_mask(theirs["masked"].format(mask))
    best = {word.strip(): p for word, p in reversed(theirs["heads"]["mlm"]["filled"])}
    assert [row["probability"] for row in ours] == pytest.approx(
        [best[row["word"]] for row in ours], abs=1e-5
    )
    assert len({row["word"] for row in ours}) == 5


def continued(folder, task, labels, example):
    before = open_model(str(folder))
    after = with_head(
        before, "M", HeadChoice(task), Splits([example, Example("2", "b", score=5.0)], [], [], labels)
    )
    return [model.weights.get("classifier_head/logits/bias") for model in (before, after)], after.fine_tuned


def test_fine_tuning_continues_from_a_head_with_the_same_labels_in_any_order(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    folder, labels = (
        checkpoint("roberta", "classification", tmp_path),
        ("CONTRADICTION", "ENTAILMENT", "NEUTRAL"),
    )
    (before, after), head = continued(folder, "classification", labels, Example("1", "a"))
    assert after.tolist() == before[::-1].tolist() and "Continuing from the head of M" in caplog.text
    (_, after), new = continued(folder, "classification", (*labels[:2], "other"), Example("1", "a"))
    assert after is None and "Starting a new head" in caplog.text
    # A run that began when such a head was not read has the config of a new one.
    assert vars(head) | {"labels": None} == vars(new) | {"labels": None} and not head.imported

    folder = checkpoint("roberta", "regression", tmp_path)
    (before, after), head = continued(folder, "regression", (), Example("1", "a", score=1.0))
    assert head.score_scale == (3, 2) and after * 2 + 3 == pytest.approx(before)


def test_a_sentence_embedders_own_pooling(charbert, tmp_path, caplog):
    folder, theirs = checkpoint("modernbert", "mlm", tmp_path), expected("modernbert")
    modules = [{"type": f"sentence_transformers.models.{kind}"} for kind in ("Transformer", "Pooling")]
    with pytest.raises(InputError, match="not a sentence-transformers model"):
        charbert_tf.load(folder).embed("no", pooling="model")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(
        '{"pooling_mode_mean_tokens": true, "pooling_mode_max_tokens": true}'
    )
    (folder / "modules.json").write_text(
        json.dumps([*modules, {"type": "sentence_transformers.models.Normalize"}])
    )
    charbert(
        "convert", init_checkpoint=shutil.make_archive(folder, "zip", folder), output_dir=tmp_path / "ours"
    )
    model = charbert_tf.load(tmp_path / "ours")
    for text, states in zip(
        model.embed(theirs["texts"], pooling="model"), theirs["heads"]["mlm"]["states"], strict=True
    ):
        ours, reference = text.pooled[[0, 1, 2, 16, 17, 18]], np.r_[np.max(states, 0), np.mean(states, 0)]
        np.testing.assert_allclose(
            ours * np.linalg.norm(reference) / np.linalg.norm(ours), reference, atol=1e-4
        )
        assert np.linalg.norm(text.pooled) == pytest.approx(1)
    assert not caplog.text
    model.embed("no")
    assert "pooling=model gives its sentence vectors" in caplog.text

    (folder / "modules.json").write_text(
        json.dumps([*modules, {"type": "sentence_transformers.models.Dense"}])
    )
    with pytest.raises(InputError, match="has Dense, which is not supported"):
        charbert_tf.load(folder).embed("no", pooling="model")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"model_type": "deberta-v2"},
            "'deberta-v2'; .* bert, distilbert, roberta, xlm-roberta, modernbert$",
        ),
        ({"mlp_bias": True}, "mlp_bias is True; only False"),
        ({"layer_types": ["sliding_attention"] * 3}, "layer_types"),
        ({"rope_parameters": {"full_attention": {"rope_type": "yarn"}}}, "rope_type is 'yarn'"),
    ],
)
def test_a_config_that_would_compute_something_else_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=f"config.json: .*{message}"):
        open_model(str(checkpoint("modernbert", "mlm", tmp_path, **changes)))
