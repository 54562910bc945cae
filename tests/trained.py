"""Very small models, trained once for the whole suite by the real commands."""

import contextlib
import fcntl
import io
import logging
import os
import string
from typing import NamedTuple

import pytest

from charbert_tf.cli import main
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.io.writing import write_json, write_text

MICRO = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "max_position_embeddings": 64,
    "cnn_filters": [[3, 32]],
    "num_highway_layers": 0,
}


class Finished(NamedTuple):
    code: int
    out: str
    err: str


def run_command(command, *words, ok=True, **flags):
    arguments = [command, *words, *(f"--{name}={value}" for name, value in flags.items())]
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main.run(arguments)
    for package in ("charbert_tf", "data_prep"):  # so that caplog works in the tests that follow
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [], True
        logger.setLevel(logging.NOTSET)
    assert (code == 0) == ok, out.buffer.getvalue().decode() + err.getvalue()
    return Finished(code, out.buffer.getvalue().decode(), err.getvalue())


@pytest.fixture(scope="session")
def charbert():
    """Runs a command in this process, and checks that it succeeds or, with ok=False, that it fails."""
    return run_command


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """Shared by the processes of pytest-xdist."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "trained"
    folder.mkdir(exist_ok=True)
    return folder


def made_once(command, folder, **flags):
    """Whichever process comes second waits for the first."""
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := folder.with_suffix(".done")).exists():
            run_command(command, output_dir=folder, **flags)
            done.touch()
    return folder


@pytest.fixture(scope="session")
def micro(workshop):
    write_json(workshop / "micro.json", MICRO)
    return workshop / "micro.json"


@pytest.fixture(scope="session")
def corpus():
    return SAMPLE_DIR / "corpus.txt"


@pytest.fixture(scope="session")
def records(workshop, corpus):
    return made_once(
        "prepare", workshop / "records", input_file=corpus, max_seq_length=32, held_out_fraction=0.1
    )


@pytest.fixture(scope="session")
def pretraining_flags(micro, records):
    return {
        "model": micro,
        "input_file": records,
        "train_batch_size": 16,
        "num_train_steps": 60,
        "learning_rate": 0.02,
        "save_checkpoints_steps": 20,
    }


@pytest.fixture(scope="session")
def pretrained(workshop, pretraining_flags):
    return made_once("pretrain", workshop / "pretrained", **pretraining_flags)


@pytest.fixture(scope="session")
def wordpieces(workshop, records):
    """Cased, and with so few whole words that most are split."""
    words = [word for word in (records / "mlm_vocab.txt").read_text().split() if len(word) > 1][:80]
    characters = string.ascii_letters + string.digits
    pieces = [
        *characters,
        *string.punctuation,
        *(f"##{character}" for character in characters),
        *words,
        "The",
    ]
    write_text(workshop / "vocab.txt", "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]))
    return workshop / "vocab.txt"


@pytest.fixture(scope="session")
def bert(workshop, corpus, wordpieces, pretraining_flags):
    """A cased wordpiece BERT."""
    folder = made_once("prepare", workshop / "piece_records", input_file=corpus, max_seq_length=64,
                       vocab_file=wordpieces, do_lower_case=False, do_whole_word_mask=True)  # fmt: skip
    return made_once("pretrain", workshop / "bert", **pretraining_flags | {"input_file": folder})


@pytest.fixture(scope="session")
def ddi_flags(pretrained):
    return {
        "task": "ddi",
        "data_dir": "sample",
        "init_checkpoint": pretrained,
        "num_train_epochs": 10,
        "learning_rate": 5e-3,
        "train_batch_size": 16,
        "max_seq_length": 32,
    }


@pytest.fixture(scope="session")
def ddi(workshop, ddi_flags):
    return made_once("finetune", workshop / "ddi", **ddi_flags)


@pytest.fixture(scope="session")
def graft_flags(bert, corpus):
    return {
        "init_checkpoint": bert,
        "input_file": corpus,
        "num_train_steps": 400,
        "train_batch_size": 64,
        "cnn_features": 128,
        "learning_rate": 0.01,
        "save_checkpoints_steps": 200,
    }


@pytest.fixture(scope="session")
def graft(workshop, graft_flags):
    return made_once("graft", workshop / "graft", **graft_flags)
