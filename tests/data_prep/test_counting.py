import random
from collections import Counter
from contextlib import closing

from data_prep import counting


def test_counts_are_exact_when_they_spill_to_disk(monkeypatch):
    monkeypatch.setattr(counting, "MAX_WORDS_IN_MEMORY", 50)
    rng, truth = random.Random(0), Counter()
    with closing(counting.WordCounts()) as counts:
        for _ in range(40):
            more = Counter(f"{int(rng.paretovariate(0.3))}{rng.choice('aé字')}" for _ in range(100))
            counts.update(more)
            truth.update(more)
            assert len(counts._recent) <= 50
        assert list(counts.most_frequent_first()) == sorted(
            truth.items(), key=lambda item: (-item[1], item[0])
        )
        assert (counts.num_distinct(), counts.total, counts.counts_of(["1a", "x"])) == (
            len(truth),
            4000,
            [truth["1a"], 0],
        )
