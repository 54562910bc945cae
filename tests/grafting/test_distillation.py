import dataclasses
import json
import random

import numpy as np
import pytest
import tensorflow as tf

import charbert_tf
from charbert_tf.batching.batches import Layout
from charbert_tf.checkpoints.folder import read_model, read_tensors
from charbert_tf.checkpoints.sources import open_model
from charbert_tf.data.examples import Example
from charbert_tf.grafting.agreement import task_examples
from charbert_tf.grafting.distillation import DistillationObjective
from charbert_tf.grafting.fit import grafted_config
from charbert_tf.grafting.passages import Passages, read_passages
from charbert_tf.settings.data import CorpusSettings
from charbert_tf.text.misspellings import KINDS, Misspeller
from tests import families
from tests.tuned import tagged_sentence

QUICKLY = {"distill": True, "distill_learning_rate": 3e-3, "distill_embedder_learning_rate": 3e-3}
TEXTS = [f"The {n} patients were given aspirin with warfarin, and had a rash." for n in range(12)]


def test_a_graft_learns_its_berts_states_under_noise_on_two_devices(charbert, bert, graft, corpus, tmp_path):
    (tmp_path / "list.txt").write_text("teh->the")
    flags = {"init_checkpoint": bert, "input_file": corpus, "misspellings_file": tmp_path / "list.txt"}
    flags |= QUICKLY | {"cnn_from": graft, "distill_steps": 60, "save_checkpoints_steps": 15}
    run = charbert("graft", output_dir=tmp_path / "run", num_devices=2, **flags)
    assert "the text has only" in run.err
    first, *_, last = json.loads((tmp_path / "run" / "results.json").read_text())["evaluations"]
    assert last["clean_state_error"] < last["misspelt_state_error"] < first["misspelt_state_error"]
    model = read_model(tmp_path / "run" / "model")
    assert model.weights.keys() == read_model(graft / "model").weights.keys()
    assert model.seen_misspellings == {("teh", "the")}
    [checkpoint] = (tmp_path / "run" / "checkpoints").iterdir()
    assert not [name for name in read_tensors(checkpoint)[0] if "teacher" in name]
    assert "finished already" in charbert("graft", output_dir=tmp_path / "run", **flags).err


def test_a_tagger_keeps_its_head_and_needs_no_labels(charbert, wordpiece_ner, tmp_path):
    rng = random.Random(1)
    lines = (" ".join(word for word, _ in tagged_sentence(rng, 3)) for _ in range(400))
    (tmp_path / "text.txt").write_text("\n\n".join(lines))
    fit = {"num_train_steps": 30, "train_batch_size": 64, "cnn_features": 64, "distill_steps": 150}
    flags = {"init_checkpoint": wordpiece_ner, "input_file": tmp_path / "text.txt", **fit, **QUICKLY}
    done = charbert("graft", output_dir=tmp_path / "run", **flags)
    assert "F1 of the entities" in done.out
    assert "answers otherwise" not in done.err
    results = json.loads((tmp_path / "run" / "results.json").read_text())
    agreement = results["agreement"]
    assert agreement["clean"] > 0.95
    assert agreement["misspelt"] > agreement["source_misspelt"]
    [answer] = charbert_tf.load(tmp_path / "run").predict("the dose of brimx in hay fever")
    assert [(e["text"], e["type"]) for e in answer["entities"]] == [
        ("brimx", "Drug"),
        ("hay fever", "Disease"),
    ]
    agreement["clean"] = 0.2  # a finished run prints its stored results again
    (tmp_path / "run" / "results.json").write_text(json.dumps(results))
    assert "answers otherwise" in charbert("graft", output_dir=tmp_path / "run", **flags).err


def test_a_plain_graft_suggests_distillation_and_is_not_taken_for_one(
    charbert, graft, graft_flags, pretrained
):
    assert "graft --distill" in charbert("graft", output_dir=graft, **graft_flags).err.splitlines()[-1]
    assert (
        "--distill was False" in charbert("graft", "--distill", ok=False, output_dir=graft, **graft_flags).err
    )
    flags = graft_flags | {"output_dir": graft.parent / "never", "cnn_from": pretrained}
    assert "no meaning without --distill" in charbert("graft", ok=False, **flags).err
    assert "this is no graft of" in charbert("graft", "--distill", ok=False, **flags).err


def objective_of(teacher):
    config = grafted_config(teacher.config, 16, 0)
    student = dataclasses.replace(teacher, config=config, weights={}, wordpieces=None, tokenizer_json=None)
    objective = DistillationObjective(teacher, student, "", seed=0)
    passages = [Example(str(number), text) for number, text in enumerate(TEXTS)]
    examples = task_examples(objective.task, Passages(passages[2:], passages[:2]), None)
    objective.read(*examples, batch_size=4, misspelling_prob=0.3, misspeller=Misspeller(KINDS))
    return objective


def first_batch(objective, layout):
    drawn = [
        tf.constant(values, spec.dtype)
        for values, spec in zip(next(objective.draw(0)), objective.drawn_spec, strict=True)
    ]
    return objective.batch(objective.examples(drawn, 0), layout)


@pytest.mark.parametrize(
    ("family", "head"),
    [
        ("modernbert", "classification"),
        ("roberta", "squad"),
        ("distilbert", "multilabel"),
        ("xlm-roberta", "regression"),
        (None, None),
    ],
)
def test_each_head_has_a_loss_that_is_zero_only_for_the_teachers_answers(family, head, tmp_path, request):
    source = families.checkpoint(family, head, tmp_path) if family else request.getfixturevalue("directed")
    objective = objective_of(open_model(str(source)))
    losses = []
    for layout in (Layout(fast=False), Layout(fixed_width=objective.max_seq_length)):
        batch = first_batch(objective, layout)
        outputs = objective.network(batch["inputs"])
        losses.append(float(objective.loss(batch, outputs)["loss"]))
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    taught, targets = outputs["teacher"]["logits"], batch["targets"]
    assert min(objective.task.soft_losses(targets, taught, outputs["student"]["logits"])) > 0
    copied = taught
    if head == "squad":  # a word's tokens share its probability
        weights = tf.one_hot(targets["student_columns"], objective.max_seq_length)
        copied = tf.math.log(tf.einsum("rtl,rts->rsl", tf.exp(taught), weights) + 1e-30)
    np.testing.assert_allclose(objective.task.soft_losses(targets, taught, copied), 0, atol=1e-5)
    draws = objective.draw(0)
    assert [next(draws) for _ in range(4)][3][1:] == next(objective.draw(3))[1:]


def test_a_large_corpus_is_sampled_and_held_out_text_is_never_trained_on(tmp_path):
    documents = (json.dumps({"text": f"Take it daily. Patient {n} had no rash."}) for n in range(1000))
    (tmp_path / "corpus.jsonl").write_text("\n".join(documents))
    train, held_out = read_passages([str(tmp_path / "corpus.jsonl")], CorpusSettings(), 6, 800)
    assert 95 <= sum(e.text.count("Patient") for e in train + held_out) <= 101
    assert max(len(e.text.split()) for e in train) <= 6
    assert held_out
    assert not {e.text for e in held_out} & {e.text for e in train}
