"""Preparation gives the same records when it is interrupted, run on Beam, or given remote paths."""

import json

import pytest
import tensorflow as tf

from charbert_tf.io.paths import as_path
from charbert_tf.pretraining.records import open_prepared, read_shard
from data_prep import prepare, state

BEAM = "--runner=FnApiRunner"  # DirectRunner would fetch Prism


@pytest.fixture(scope="module")
def flags(corpus, tmp_path_factory):
    """Three files in three formats, each in its own file group."""
    folder = tmp_path_factory.mktemp("corpus")
    documents = [text.replace("\n", " ") for text in corpus.read_text().strip().split("\n\n")]
    (folder / "a.txt").write_text("\n\n".join(documents[:20]))
    (folder / "b.jsonl").write_text("\n".join(json.dumps({"body": text}) for text in documents[20:40]))
    (folder / "c").write_text("".join(f'<doc id="1">\n{text}\n</doc>\n' for text in documents[40:]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(state, "GROUP_BYTES", 1000)
        yield {"input_file": folder, "text_column": "body", "shard_characters": 6000, "num_workers": 1}


def content(folder):
    data = open_prepared(as_path(str(folder)))
    shards = data.manifest.train_shards | data.manifest.held_out_shards
    records = {name: list(read_shard(data.folder / name, count)) for name, count in shards.items()}
    return records, data.vocabulary, data.manifest.counts


@pytest.fixture(scope="module")
def expected(charbert, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    charbert("prepare", output_dir=folder, **flags)
    found = content(folder)
    assert found[2]["documents"] == 60
    return found


def test_beam_gives_the_same_examples_and_the_same_error_messages(
    charbert, flags, expected, write, tmp_path, caplog
):
    charbert("prepare", output_dir=tmp_path / "beam", beam_options=BEAM, **flags)
    assert content(tmp_path / "beam") == expected
    broken = write('{"body": "cut', "d.jsonl")
    flags = flags | {"input_file": broken}
    failed = charbert("prepare", ok=False, output_dir=tmp_path / "bad", beam_options=BEAM, **flags)
    assert f"error: {broken}, line 1: invalid JSON" in failed.err
    assert "Traceback" not in failed.err + caplog.text


def test_the_corpus_and_the_records_can_be_at_gfile_paths(charbert, flags, expected):
    for path in flags["input_file"].iterdir():
        tf.io.gfile.makedirs("ram://corpus")
        tf.io.gfile.copy(path, f"ram://corpus/{path.name}")
    charbert("prepare", output_dir="ram://records", **flags | {"input_file": "ram://corpus"})
    assert content("ram://records") == expected
    assert "reads only local paths" in charbert("prepare", ok=False, output_dir="nowhere://a", **flags).err


@pytest.mark.parametrize("stage", ["tokenize_chunk", "write_shard"])
def test_an_interrupted_run_resumes_without_repeating_work(
    charbert, flags, expected, tmp_path, monkeypatch, stage
):
    calls, real, folder = [], getattr(prepare, stage), tmp_path / "out"

    def counted(*arguments, **options):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(prepare, stage, counted)
    charbert("prepare", ok=False, output_dir=folder, **flags)
    assert (
        "no manifest.json"
        in charbert("pretrain", ok=False, input_file=folder, output_dir=tmp_path / "run").err
    )
    charbert("prepare", output_dir=folder, **flags)
    assert len(calls) == len(expected[0]) + 1
    assert content(folder) == expected
    assert not (folder / ".work").exists()


def test_unfinished_shards_of_other_settings_are_not_kept(charbert, flags, expected, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("data_prep.prepare.write_vocabulary", lambda *_: open(tmp_path / "absent"))  # noqa: PTH123, SIM115
        charbert("prepare", ok=False, output_dir=tmp_path / "out", max_seq_length=16, dupe_factor=2, **flags)
    charbert("prepare", output_dir=tmp_path / "out", **flags)
    assert content(tmp_path / "out") == expected
    assert {path.name for path in (tmp_path / "out").glob("*.gz")} == set(expected[0])


@pytest.mark.parametrize(
    ("language", "text", "sentences", "words", "cut"),
    [
        ("de", "Die Ärztin misst z. B. den Puls. Er ist größer als die "
         "Donaudampfschifffahrtselektrizitätenhauptbetriebswerkgröße.", 2, {"Ärztin", "größer"}, 1),
        ("zh", "病人发烧了。医生给他开了药！他好了吗？", 3, {"病", "药", "。"}, 0),
    ],
)  # fmt: skip
def test_other_languages(charbert, write, tmp_path, language, text, sentences, words, cut):
    charbert("prepare", "--nodo_lower_case", input_file=write(f"{text}\n\n{text}"), language=language,
             output_dir=tmp_path / "out")  # fmt: skip
    _, vocabulary, counts = content(tmp_path / "out")
    assert words < set(vocabulary)
    assert (counts["sentences"], counts["words_cut"]) == (2 * sentences, 2 * cut)


def test_an_unfinished_preparation_keeps_the_file_names_of_the_first_release(
    charbert, write, tmp_path, monkeypatch
):
    """The names hash the settings, so adding or reordering a setting would make old runs start again."""
    monkeypatch.setattr(prepare, "remove_tree", lambda folder: None)
    path = write("One fish swam. Two fish swam.\n\nRed fish sank. Blue fish sank.\n", "pin.txt")
    charbert("prepare", input_file=path, output_dir=tmp_path / "out")
    folder = tmp_path / "out" / ".work"
    assert sorted(file.relative_to(folder).as_posix() for file in folder.glob("*/*")) == [
        "part-0-254d509d87d313ce/part.json",
        "part-0-254d509d87d313ce/train-00000-1-59.json",
        "part-0-254d509d87d313ce/train-00000-1-59.npz",
        "shards-81acabea5a8063ab/train-00000-0.tfrecord.gz.json",
    ]
