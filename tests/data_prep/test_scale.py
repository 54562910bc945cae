"""Preparation that is divided, killed, or run elsewhere gives the same records."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest
import tensorflow as tf

from charbert_tf.io.paths import as_path
from charbert_tf.pretraining.records import open_prepared, read_shard
from data_prep import parts, stages, word_counts

BEAM = "--runner=FnApiRunner"  # DirectRunner would fetch Prism


@pytest.fixture
def flags(corpus, write, monkeypatch):
    """Three sources, each a part of its own."""
    monkeypatch.setattr(parts, "_BYTES_A_PART", 1000)
    documents = [text.replace("\n", " ") for text in corpus.read_text().strip().split("\n\n")]
    write("\n\n".join(documents[:20]), "corpus/a.txt")
    write("\n".join(json.dumps({"body": text}) for text in documents[20:40]), "corpus/b.jsonl")
    folder = write("".join(f'<doc id="1">\n{text}\n</doc>\n' for text in documents[40:]), "corpus/c").parent
    return {"input_file": folder, "text_field": "body", "shard_characters": 6000, "num_workers": 1}


def content(folder):
    data = open_prepared(as_path(str(folder)))
    shards = data.manifest.train_shards | data.manifest.held_out_shards
    records = {name: list(read_shard(data.folder / name, count)) for name, count in shards.items()}
    return records, data.vocabulary, data.manifest.counts


@pytest.fixture
def expected(charbert, flags, tmp_path):
    charbert("prepare", output_dir=tmp_path / "plain", **flags)
    found = content(tmp_path / "plain")
    assert found[2]["documents"] == 60
    return found


def test_beam_gives_the_same_examples_and_the_same_refusals(
    charbert, flags, expected, write, tmp_path, caplog
):
    charbert("prepare", output_dir=tmp_path / "beam", beam_options=BEAM, **flags)
    assert content(tmp_path / "beam") == expected
    broken = write('{"body": "cut', "corpus/d.jsonl")
    failed = charbert("prepare", ok=False, output_dir=tmp_path / "bad", beam_options=BEAM, **flags)
    assert f"error: {broken}, line 1: invalid JSON" in failed.err
    assert "Traceback" not in failed.err + caplog.text


def test_the_corpus_and_the_records_may_lie_behind_gfile(charbert, flags, expected):
    for path in flags["input_file"].iterdir():
        tf.io.gfile.makedirs("ram://corpus")
        tf.io.gfile.copy(path, f"ram://corpus/{path.name}")
    charbert("prepare", output_dir="ram://records", **flags | {"input_file": "ram://corpus"})
    assert content("ram://records") == expected
    assert "reads only local paths" in charbert("prepare", ok=False, output_dir="nowhere://a", **flags).err


@pytest.mark.parametrize("stage", ["tokenize", "write_shard"])
def test_a_broken_off_run_does_only_what_is_left(charbert, flags, expected, tmp_path, monkeypatch, stage):
    calls, real, folder = [], getattr(stages, stage), tmp_path / "out"

    def counted(*arguments, **options):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(stages, stage, counted)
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


def test_counts_are_exact_though_few_are_held_in_memory(monkeypatch):
    monkeypatch.setattr(word_counts, "_MOST_IN_MEMORY", 50)
    rng, truth = random.Random(0), Counter()
    with closing(word_counts.WordCounts()) as counts:
        for _ in range(40):
            more = Counter(f"{int(rng.paretovariate(0.3))}{rng.choice('aé字')}" for _ in range(100))
            counts.update(more)
            truth.update(more)
            assert len(counts._recent) <= 50
        assert list(counts.commonest_first()) == sorted(truth.items(), key=lambda item: (-item[1], item[0]))
        assert (counts.distinct(), counts.total, counts.of(["1a", "x"])) == (
            len(truth),
            4000,
            [truth["1a"], 0],
        )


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
