import json
import logging
import pickle
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import charbert_tf
from tests.runs import assert_same_weights
from tests.tuned import QUICKLY

NOTEBOOK = Path(__file__).parents[1] / "examples" / "notes.ipynb"


def global_state():
    logger = logging.getLogger("charbert_tf")
    seeds = random.getstate(), np.random.get_state()[1].tolist(), tf.compat.v1.get_seed(1)
    return seeds, logger.level, logger.propagate, list(logger.handlers)


def test_frames_give_the_commands_weights_and_leave_no_trace(
    multilabel, multilabel_data, micro, tmp_path, capsys
):
    frames = {
        split: pd.read_json(multilabel_data / f"{split}.jsonl", lines=True) for split in ("train", "dev")
    }
    before = global_state()
    model = charbert_tf.finetune(
        None, task="multilabel", **frames, model=micro, num_train_epochs=12, **QUICKLY
    )
    assert global_state() == before
    assert "Epoch 12, dev" in capsys.readouterr().err
    assert repr(model) == "<charbert_tf.Model: multilabel, 1 layers of 32, reads characters>"
    model.save(tmp_path / "model")
    assert_same_weights(tmp_path, multilabel)
    assert charbert_tf.load(tmp_path / "model").results["dev"] == model.results["dev"]

    texts = pd.Series(["in qq", None, "the xxxx"], index=[7, 3, 5])
    answers = model.predict(["in qq", "", "the xxxx"])
    assert model.predict(texts) == model.predict(texts.to_frame("Note")) == answers
    assert model.predict(pd.DataFrame({"text": "x", "Note": texts}), text_column="Note") == answers
    assert pickle.loads(pickle.dumps(model)).predict(texts.to_numpy()) == answers
    with pytest.raises(charbert_tf.InputError, match="is not a model folder"):
        model.save(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"learning_rat": 1}, "did you mean --learning_rate"),
        ({"num_train_epochs": "many"}, "num_train_epochs"),
        (
            {"train": [{"text": "a", "label": "x"}, {"text": "", "label": "y"}]},
            r"^train\[1\]: the text is empty",
        ),
        ({"train": 5}, "train: expected a list"),
    ],
)
def test_bad_input_raises(flags, message):
    with pytest.raises(charbert_tf.InputError, match=message):
        charbert_tf.finetune("unused", task="classification", **flags)


def test_the_notebook(bert, tmp_path):
    small = {"num_train_steps": 20, "train_batch_size": 64, "cnn_features": 32}
    parameters = {"BERT": bert, "GRAFT_FLAGS": small, "FOLDER": str(tmp_path / "model")}
    parameters["TUNING_FLAGS"] = QUICKLY | {"num_train_epochs": 2}
    names = {}
    for cell in json.loads(NOTEBOOK.read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
            names |= parameters
    assert names["doc"].cats == names["model"].predict(names["doc"].text)[0]["probabilities"]
