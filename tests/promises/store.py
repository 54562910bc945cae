"""Stores one of everything in today's formats: `python -m tests.promises.store tests/promises/stored/NAME`.

Run it when a format version rises, into a new folder. A folder that has been released never changes.
"""

import contextlib
import random
import shutil
import sys
from pathlib import Path
from unittest import mock

import keras

import charbert_tf
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.io.json_files import read_json
from charbert_tf.io.writing import write_json, write_text
from charbert_tf.training import checkpoints
from tests.promises.stored_outputs import COMMANDS, model_outputs, record_outputs, study_outputs
from tests.trained import MICRO, run_command
from tests.tuned import tagged_sentence

BERT = Path(__file__).resolve().parents[1] / "checkpoints" / "fixtures" / "bert"


def write_inputs():
    documents = (SAMPLE_DIR / "corpus.txt").read_text(encoding="utf-8").split("\n\n")
    write_text(Path("corpus.txt"), "\n\n".join(documents[:8]) + "\n")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 32}
    write_json(Path("size.json"), MICRO | sizes | {"cnn_filters": [[1, 8], [3, 8]], "num_highway_layers": 1})
    rng = random.Random(0)
    for split, count in {"train": 32, "dev": 6, "test": 6}.items():
        sentences = (tagged_sentence(rng, 2) for _ in range(count))
        rows = ("".join(f"{word}\t{tag}\n" for word, tag in sentence) for sentence in sentences)
        write_text(Path("ner", f"{split}.tsv"), "\n".join(rows))


def run(name):
    run_command(name, **COMMANDS[name])


def pretrain_and_keep_it_half_done():
    def save_and_copy(folder, position, *more, save=checkpoints.save, **options):
        save(folder, position, *more, **options)
        if position.step == COMMANDS["pretrain"]["save_checkpoints_steps"]:
            shutil.copytree(folder.parent, "half")

    with mock.patch.object(checkpoints, "save", save_and_copy):
        run("pretrain")
    held_out = read_json(Path("pretraining/results.json"))["held_out"]
    Path("pretraining/model").rename("character")
    shutil.rmtree("pretraining")
    Path("half").rename("pretraining")
    return held_out


def store():
    write_inputs()
    run("prepare")
    held_out = pretrain_and_keep_it_half_done()
    run_command("convert", init_checkpoint=BERT, output_dir="wordpiece")
    run("study")
    models = sorted(Path("study/runs/character").glob("*/model"))
    models[0].rename("tagger")
    ids = keras.Input((None, 50), dtype="int32")
    keras.Model(ids, charbert_tf.load("character").backbone(ids)["pooled_output"]).save("own.keras")

    outputs = {"records": record_outputs(), "held_out": held_out, "study": study_outputs()}
    write_json(Path("outputs.json"), outputs | {"models": model_outputs()})
    for unwanted in [*models[1:], *Path().rglob("tensorboard"), Path("study/figures")]:
        shutil.rmtree(unwanted)
    for unwanted in [*Path().rglob(".lock"), *Path("study").glob("report.*")]:
        unwanted.unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    with contextlib.chdir(sys.argv[1]):
        store()
