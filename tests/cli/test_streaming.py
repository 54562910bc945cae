import codecs
import csv
import json
import subprocess
import sys

import numpy as np
import pytest

import charbert_tf

TEXTS = ["Naïve T-cells", "", "the [MASK] of the drug", "back\\slash 肺"]


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    path = tmp_path_factory.mktemp("texts") / "texts.txt"
    path.write_text("\r\n".join(TEXTS), encoding="utf-16", newline="")
    return path


@pytest.fixture(scope="module")
def expected(pretrained):
    return charbert_tf.load(pretrained).embed(TEXTS, layers=[-1, -2])


def rows_of(output):
    return [json.loads(line) for line in output.splitlines()]


def test_embed_writes_googles_jsonl(charbert, pretrained, texts, expected):
    rows = rows_of(
        charbert("embed", init_checkpoint=pretrained, input_file=texts, layers="-1,-2", batch_size=3).out
    )
    assert [row["linex_index"] for row in rows] == [0, 1, 2, 3]
    for row, text in zip(rows, expected, strict=True):
        assert [feature["token"] for feature in row["features"]] == ["[CLS]", *text.words, "[SEP]"]
    last, before = rows[0]["features"][1]["layers"]
    assert (last["index"], before["index"]) == (-1, -2)
    np.testing.assert_allclose(last["values"] + before["values"], expected[0].vectors[0], atol=1e-4)


def test_embed_writes_an_npz_that_needs_no_pickle(charbert, pretrained, texts, expected, tmp_path):
    charbert(
        "embed", init_checkpoint=pretrained, input_file=texts, layers="-1,-2", output_file=tmp_path / "a.npz"
    )
    arrays = np.load(tmp_path / "a.npz")
    for index, text in enumerate(expected):
        rows = slice(*arrays["row_splits"][index : index + 2])
        assert arrays["words"][rows].tolist() == text.words
        assert list(map(tuple, arrays["offsets"][rows])) == text.offsets
        np.testing.assert_allclose(arrays["vectors"][rows], text.vectors, atol=1e-4)
        np.testing.assert_allclose(arrays["pooled"][index], text.pooled, atol=1e-5)


def test_fill_mask_gives_a_row_a_line_and_counts_those_without_a_mask(charbert, pretrained, texts):
    done = charbert("fill_mask", init_checkpoint=pretrained, input_file=texts, top_k=2)
    assert [[len(mask) for mask in row["masks"]] for row in rows_of(done.out)] == [[], [], [2], []]
    assert "3 texts have no [MASK]" in done.err


def test_a_bad_line_leaves_the_earlier_output_file_as_it_was(charbert, pretrained, tmp_path):
    source, target = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
    source.write_text('{"text": "a"}\n{"text": 5}\n')
    target.write_text("earlier")
    failed = charbert("embed", ok=False, init_checkpoint=pretrained, input_file=source, output_file=target)
    assert "in.jsonl, line 2" in failed.err
    assert (target.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)


def test_predict_answers_each_line_of_a_pipe_before_the_next_comes(ddi):
    command = [sys.executable, "-m", "charbert_tf", "predict", f"--init_checkpoint={ddi}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        for number in (1, 2):
            print("@DRUG$ raises the level of @DRUG$.", file=process.stdin, flush=True)
            row = json.loads(process.stdout.readline())
            assert (row["id"], row["label"][:4]) == (str(number), "DDI-")
        out, err = process.communicate()
    assert (process.returncode, out, err) == (0, "", "")


def test_predictions_go_into_a_spreadsheet_as_text(charbert, ddi, tmp_path):
    ids = ["=1+1", 'a;b,"é"', " @x"]
    requests = (json.dumps({"id": id_, "text": "@DRUG$ raised @DRUG$."}) for id_ in ids)
    (tmp_path / "in.jsonl").write_text("\n".join(requests))
    charbert("predict", init_checkpoint=ddi, input_file=tmp_path / "in.jsonl", output_file=tmp_path / "a.CSV")
    assert (tmp_path / "a.CSV").read_bytes().startswith(codecs.BOM_UTF8)
    rows = list(csv.DictReader((tmp_path / "a.CSV").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["id"].replace(" ", "") for row in rows] == ["'=1+1", ids[1], "'@x"]
    probabilities = {name: float(cell) for name, cell in rows[0].items() if name.startswith("probabilities.")}
    assert sum(probabilities.values()) == pytest.approx(1)
    assert max(probabilities, key=probabilities.get) == f"probabilities.{rows[0]['label']}"
