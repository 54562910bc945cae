import json

import pytest
import tensorflow as tf

from charbert_tf.pretraining import records as schema
from charbert_tf.pretraining.records import open_prepared, read_shard


def parsed(folder, shards):
    rows = [record for name, count in shards.items() for record in read_shard(folder / name, count)]
    return schema.parse(tf.constant(rows), None)


@pytest.fixture
def numbered_corpus(tmp_path):
    """Each word names its position: d3w17 is word 17 of document 3."""
    documents = [
        "\n".join(
            " ".join(f"d{d}w{w}" for w in range(first, first + 6)) for first in range(0, 6 * (2 + d % 20), 6)
        )
        for d in range(100)
    ]
    (tmp_path / "corpus.txt").write_text("\n\n".join(documents))
    return tmp_path / "corpus.txt"


def place(word):
    return tuple(map(int, word[1:].split(b"w")))


def test_next_sentence_labels_are_correct_and_no_word_is_lost(charbert, numbered_corpus, tmp_path):
    folder = tmp_path / "records"
    charbert(
        "prepare",
        input_file=numbered_corpus,
        output_dir=folder,
        max_seq_length=32,
        held_out_fraction=0.1,
        input_format="sentences",
    )
    data = open_prepared(folder)
    own_words, documents, labels = set(), [], []
    for shards in (data.manifest.train_shards, data.manifest.held_out_shards):
        rows = parsed(folder, shards)
        documents.append({place(word)[0] for word in rows.tokens.values.numpy() if word[:1] == b"d"})
        for tokens, segments, label in zip(
            *(r.to_list() for r in (rows.tokens, rows.segment_ids, rows.next_sentence_labels)), strict=True
        ):
            middle = tokens.index(b"[SEP]")
            first, second = tokens[1:middle], tokens[middle + 1 : -1]
            assert len(tokens) <= 32
            assert segments == [0] * (middle + 1) + [1] * (len(tokens) - middle - 1)
            assert len(label) == bool(second)
            document, last = place(first[-1])
            if label == [0]:
                assert place(second[0]) == (document, last + 1)
            elif label:
                assert place(second[0])[0] != document
            own_words.update(first + second * (label == [0]))
            labels += label
    assert own_words == set(numbered_corpus.read_bytes().split())
    assert sum(labels) / len(labels) == pytest.approx(0.5, abs=0.08)
    assert documents[1]
    assert not documents[0] & documents[1]


def test_stored_targets_are_the_masked_words_ids(records):
    data = open_prepared(records)
    rows = parsed(records, data.manifest.train_shards)
    at_positions = tf.gather(rows.tokens, rows.masks.positions, batch_dims=1).values.numpy()
    assert [word.decode() for word in at_positions] == [
        data.vocabulary[i] for i in rows.masks.ids.values.numpy()
    ]
    assert data.manifest.counts["bytes"] / data.manifest.counts["stored_words"] < 8


def test_the_records_depend_on_the_seed_and_not_on_the_workers(charbert, corpus, tmp_path):
    def shards(workers, seed):
        folder = tmp_path / f"{workers}-{seed}"
        charbert(
            "prepare",
            input_file=corpus,
            output_dir=folder,
            num_workers=workers,
            random_seed=seed,
            shard_characters=6000,
        )
        return {path.name: path.read_bytes() for path in folder.glob("*.tfrecord.gz")}

    alone = shards(1, 1)
    assert len(alone) >= 4
    assert alone == shards(2, 1) != shards(1, 2)


@pytest.mark.parametrize(
    ("between", "cause"), [("\n", "one document"), ("\n\n", "documents of one sentence")]
)
def test_a_corpus_without_sentence_pairs_is_refused_and_both_suggested_flags_work(
    charbert, tmp_path, between, cause
):
    path = tmp_path / "corpus.txt"
    path.write_text(between.join(f"This is sentence {number}." for number in range(60)))
    message = charbert("prepare", ok=False, input_file=path, output_dir=tmp_path / "a").err
    assert all(part in message for part in (cause, "--document_sentences", "--nonext_sentence"))
    charbert("prepare", input_file=path, output_dir=tmp_path / "a", document_sentences=6)
    charbert("prepare", "--nonext_sentence", input_file=path, output_dir=tmp_path / "b")
    assert [open_prepared(tmp_path / name).manifest.counts["pairs"] > 0 for name in "ab"] == [True, False]


def test_the_report_counts_what_was_skipped_and_a_given_vocabulary_is_kept(charbert, tmp_path):
    texts = ["One fish swam. Two fish swam.", "", "Red fish sank. Blue fish sank."]
    (tmp_path / "corpus.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    (tmp_path / "vocab.txt").write_text("swam\nfish\n")
    report = charbert(
        "prepare",
        input_file=tmp_path / "*.jsonl",
        output_dir=tmp_path / "out",
        mlm_vocab_file=tmp_path / "vocab.txt",
    ).out
    assert "1 lines with empty text" in report
    assert "coverage 37.50%" in report
    assert open_prepared(tmp_path / "out").vocabulary == ("swam", "fish")


def test_records_made_with_other_settings_are_not_overwritten(charbert, corpus, records):
    assert (
        "--max_seq_length was 32, now 64"
        in charbert("prepare", ok=False, input_file=corpus, output_dir=records, max_seq_length=64).err
    )
