import gzip
from collections import Counter

import pytest

from tests.data_prep.reading import paragraphs


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("keep", "Mr. [**Known lastname 12**] came to [**Hospital1 18**] on [**2151-7-16**] with ___ today."),
        ("remove", "Mr. came to on with today."),
        ("word", "Mr. name came to hospital on date with unknown today."),
    ],
)
def test_mimic_notes(write, how, expected):
    note = (
        "Mr. [**Known lastname 12**] came to [**Hospital1\n18**] on [**2151-7-16**]\nwith ___ today.\n\nPlan:"
    )
    table = f'"ROW_ID","ISERROR","TEXT"\n1,,"{note}"\n2,1,"Wrong."\n3,,""\n'
    skipped = Counter()
    found = paragraphs(
        write(gzip.compress(table.encode()), "NOTEEVENTS.csv.gz"), skipped=skipped, placeholders=how
    )
    assert found == [[expected, "Plan:"]]
    assert skipped == Counter(
        {"notes marked ISERROR": 1, "rows with empty text": 1, "placeholders": 4 * (how != "keep")}
    )
