import pytest

from charbert_tf.data.corpora import clinicalsts
from charbert_tf.errors import InputError

PAIRS = ['"It hurts, a lot.\tPain is present."', "No fever today.\tTake with food."]


TRAIN = f"{PAIRS[0]}\t4.5\n{PAIRS[1]}\t0\n"


@pytest.fixture
def read_sts(folder):
    files = {"clinicalSTS.train.txt": TRAIN, "clinicalSTS.test.txt": "\n".join(PAIRS)}
    return lambda more: clinicalsts.read(folder(files | more))


def test_clinicalsts_takes_its_test_scores_from_their_file(read_sts):
    splits = read_sts({"clinicalSTS.test.gs.sim.txt": "3,5\r\n1\r\n\r\n"})
    assert [f"{e.text}\t{e.text_pair}" for e in splits.test][1:] == PAIRS[1:]
    assert ([e.score for e in splits.test], len(splits.train), len(splits.dev)) == ([3.5, 1], 1, 1)


def test_another_sets_scores_are_not_used(read_sts):
    assert [example.score for example in read_sts({"other.test.gs.txt": "1\n2"}).test] == [None, None]


@pytest.mark.parametrize(("gold", "message"), [("1\n", ": 1 scores for the 2 pairs"), ("1\nx", ", line 2")])
def test_bad_test_scores_get_a_clear_error(read_sts, gold, message):
    with pytest.raises(InputError, match=f"gs.sim.txt{message}"):
        read_sts({"clinicalSTS.test.gs.sim.txt": gold})
