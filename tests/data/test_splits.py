import itertools
import random

import pytest

from charbert_tf.data.corpora import ddi
from charbert_tf.data.split_files import DataFiles
from charbert_tf.errors import InputError


@pytest.fixture
def split(tmp_path):
    def split(rows):
        (tmp_path / "train.tsv").write_text("".join(f"{id_}\t{text}\tDDI-false\n" for id_, text in rows))
        splits = ddi.read(DataFiles(data_dir=str(tmp_path)))
        assert sorted((e.id, e.text) for e in splits.train + splits.dev) == sorted(rows)
        return [{e.id.split(".")[0] for e in part} for part in (splits.train, splits.dev)]

    return split


def rows_of(documents):
    return [
        (f"d{d}.s{s}.p0", f"@DRUG$ and @DRUG$ {d} {s}") for d in range(documents) for s in range(1 + d % 3)
    ]


@pytest.mark.parametrize(("documents", "held_out"), [(2, 1), (10, 2), (100, 20)])
def test_a_fifth_of_the_documents_is_held_out_whole(split, documents, held_out):
    train, dev = split(rows_of(documents))
    assert (len(train), len(dev), train & dev) == (documents - held_out, held_out, set())


def test_the_order_of_rows_does_not_matter(split):
    assert split(rows_of(30)) == split(rows_of(30)[::-1])


def test_a_text_that_every_document_has_stays_in_training(split, tmp_path):
    split(rows_of(10) + [(f"d{d}.s9.p0", "@DRUG$ or @DRUG$") for d in range(10)])
    splits = ddi.read(DataFiles(data_dir=str(tmp_path)))
    assert len({e.id.split(".")[0] for e in splits.dev}) == 2
    assert not {e.text for e in splits.train} & {e.text for e in splits.dev}


def test_documents_that_are_all_alike_cannot_be_split(split):
    with pytest.raises(InputError, match="the texts repeat"):
        split([(f"d{d}.s0.p0", "@DRUG$ or @DRUG$") for d in range(10)])


def test_one_document_cannot_be_split(split):
    with pytest.raises(InputError, match="all training examples come from one document"):
        split(rows_of(1))


def test_without_document_ids_a_sentences_pairs_stay_together(split, caplog):
    caplog.set_level("INFO")
    rng = random.Random(0)
    rows = []
    for sentence in range(20):
        words = [f"w{rng.randrange(1000)}" for _ in range(14)]
        for pair in itertools.combinations([2, 6, 11], 2):
            masked = ["@DRUG$" if at in pair else word for at, word in enumerate(words)]
            rows.append((f"{sentence}.{len(rows)}", " ".join(masked)))
    rng.shuffle(rows)
    train, dev = split(rows)
    assert (len(train), len(dev), train & dev) == (16, 4, set())
    assert "counting each sentence as one" in caplog.text
