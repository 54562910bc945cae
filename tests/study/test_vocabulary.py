import json

import pytest
import tokenizers

from charbert_tf.pretraining.records import open_prepared


@pytest.mark.parametrize("algorithm", ["wordpiece", "bpe"])
def test_pieces_are_counted_by_occurrence_and_by_type(charbert, tmp_path, algorithm):
    (tmp_path / "bert.txt").write_text("[UNK]\n[CLS]\nthe\npara\n##ce\n##tam\n##ol\n.\n")
    (tmp_path / "notes.txt").write_text("The paracetamol. The paraol, the 12 the the xyz.")
    printed = charbert("vocabulary", input_file=tmp_path / "notes.txt", init_checkpoint=tmp_path / "bert.txt",
                       algorithm=algorithm, vocab_size=100, output_dir=tmp_path / "out").out  # fmt: skip
    found = json.loads((tmp_path / "out" / "vocabulary.json").read_text())
    assert found["bert"]["by_occurrence"]["mean"] == (5 + 4 + 2 + 1) / 8
    assert found["bert"]["by_type"]["shares"] == {
        "1": 0.25,
        "2": 0.25,
        "3": 0,
        "4": 0.25,
        "5": 0,
        "6+": 0,
        "unknown": 0.25,
    }
    assert (found["learned"]["by_type"]["not_whole"], found["split_needlessly"]) == (0, 3 / 8)
    assert [term["word"] for term in found["worst_split"]] == ["paracetamol", "paraol"]
    assert "para ##ce ##tam ##ol" in printed
    assert "Distinct words" in (tmp_path / "out" / "pieces.svg").read_text()


def test_the_learned_wordpieces_can_be_pre_trained_on(charbert, corpus, bert, tmp_path):
    charbert("vocabulary", input_file=corpus, init_checkpoint=bert, vocab_size=300, output_dir=tmp_path)
    charbert("prepare", "--nodo_lower_case", input_file=corpus, vocab_file=tmp_path / "vocab.txt",
             output_dir=tmp_path / "records")  # fmt: skip
    data = open_prepared(tmp_path / "records")
    theirs = tokenizers.BertWordPieceTokenizer(str(tmp_path / "vocab.txt"), lowercase=False)
    assert len(data.vocabulary) == 300
    assert data.manifest.counts["words"] == len(
        theirs.encode(corpus.read_text(), add_special_tokens=False).ids
    )
    assert data.frequencies[data.vocabulary.index("[UNK]")] == 0
