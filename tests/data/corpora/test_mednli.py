import json

import pytest

from charbert_tf.data.corpora import mednli
from charbert_tf.errors import InputError


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_nli_pairs_are_held_out_by_premise_and_undecided_ones_are_counted(folder, caplog):
    records = [
        {"pairID": f"p{n}", "sentence1": f"premise {n // 4}", "sentence2": f"h {n}", "gold_label": label}
        for n, label in enumerate(["neutral", "Entailment", "contradiction", "-"] * 10)
    ]
    splits = mednli.read(folder({"mli_train_v1.jsonl": jsonl(*records)}))
    assert (len(splits.train), len(splits.dev), len({example.text for example in splits.dev})) == (24, 6, 2)
    assert {example.label for example in splits.dev} == set(splits.labels) == set(mednli.LABELS)
    assert "(gold_label -) left out: 10" in caplog.text


def test_nli_needs_two_texts(folder):
    with pytest.raises(InputError, match="line 1: one text, but this task takes two"):
        mednli.read(folder({"train.jsonl": jsonl({"sentence1": "a", "gold_label": "neutral"})}))
