import pytest

from charbert_tf.data.readers import read_regression
from charbert_tf.errors import InputError


def scores_of(folder, *spellings):
    table = "text;score\n" + "".join(f"a b;{spelling}\n" for spelling in spellings)
    return [example.score for example in read_regression(folder({"test.csv": table}), ()).test]


def test_spellings_of_a_score(folder):
    assert scores_of(folder, "0", "-1.5", "−2", ".5", "1e-1", "3.665") == [0, -1.5, -2, 0.5, 0.1, 3.665]
    assert scores_of(folder, "3,5", "3,665") == [3.5, 3.665]


@pytest.mark.parametrize("spelling", ["nan", "inf", "1e999", "high", "1_0", "1,000.5"])
def test_invalid_scores_are_refused(folder, spelling):
    with pytest.raises(InputError, match=r"test.csv, line 3: the score .* is not a finite number"):
        scores_of(folder, "1", spelling)


@pytest.mark.parametrize("spellings", [("7", "1,250"), ("0.5", "1,250"), ("0,5", "1.250")])
def test_a_possible_thousands_separator_is_not_guessed_at(folder, spellings):
    with pytest.raises(InputError, match=r"line 3: .* may be 1.25 or 1250"):
        scores_of(folder, *spellings)


def test_ids_are_not_taken_for_scores(folder):
    files = {"train.tsv": "3\ta b\t1\n8\tc d\t2\n", "test.tsv": "4\te f\n9\tg h\n"}
    splits = read_regression(folder(files))
    assert sorted((e.id, e.score) for e in splits.train + splits.dev) == [("3", 1), ("8", 2)]
    assert ([(e.id, e.is_labelled) for e in splits.test], splits.labels) == ([("4", False), ("9", False)], ())


def test_a_training_set_with_one_score_is_refused(folder):
    with pytest.raises(InputError, match="every row has the same score"):
        read_regression(folder({"train.tsv": "a b\t1\nc d\t1\n"}))
