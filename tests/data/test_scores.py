import pytest

from charbert_tf.data.corpora import clinicalsts
from charbert_tf.data.readers import read_regression
from charbert_tf.errors import InputError

PAIRS = ['"It hurts, a lot.\tPain is present."', "No fever today.\tTake with food."]
TRAIN = f"{PAIRS[0]}\t4.5\n{PAIRS[1]}\t0\n"


def scores_of(folder, *spellings):
    table = "text;score\n" + "".join(f"a b;{spelling}\n" for spelling in spellings)
    return [example.score for example in read_regression(folder({"test.csv": table}), ()).test]


def test_spellings_of_a_score(folder):
    assert scores_of(folder, "0", "-1.5", "−2", ".5", "1e-1", "3.665") == [0, -1.5, -2, 0.5, 0.1, 3.665]
    assert scores_of(folder, "3,5", "3,665") == [3.5, 3.665]


@pytest.mark.parametrize("spelling", ["nan", "inf", "1e999", "high", "1_0", "1,000.5"])
def test_what_is_no_score(folder, spelling):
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


def test_one_score_cannot_be_learned(folder):
    with pytest.raises(InputError, match="every row has the same score"):
        read_regression(folder({"train.tsv": "a b\t1\nc d\t1\n"}))


@pytest.fixture
def read_sts(folder):
    files = {"clinicalSTS.train.txt": TRAIN, "clinicalSTS.test.txt": "\n".join(PAIRS)}
    return lambda more: clinicalsts.read(folder(files | more))


def test_clinicalsts_takes_its_test_scores_from_their_file(read_sts):
    splits = read_sts({"clinicalSTS.test.gs.sim.txt": "3,5\r\n1\r\n\r\n"})
    assert [f"{e.text}\t{e.text_pair}" for e in splits.test][1:] == PAIRS[1:]
    assert ([e.score for e in splits.test], len(splits.train), len(splits.dev)) == ([3.5, 1], 1, 1)


def test_another_sets_scores_are_not_taken(read_sts):
    assert [example.score for example in read_sts({"other.test.gs.txt": "1\n2"}).test] == [None, None]


@pytest.mark.parametrize(("gold", "message"), [("1\n", ": 1 scores for the 2 pairs"), ("1\nx", ", line 2")])
def test_faulty_test_scores_are_named(read_sts, gold, message):
    with pytest.raises(InputError, match=f"gs.sim.txt{message}"):
        read_sts({"clinicalSTS.test.gs.sim.txt": gold})
