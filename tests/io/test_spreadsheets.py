import csv
import json
from pathlib import Path

import pytest

from charbert_tf.errors import InputError
from charbert_tf.io.spreadsheets import table_lines


def test_numbers_stay_numbers_and_lists_become_json():
    row = {"id": "-2+3", "score": -0.5, "entities": [{"text": "a\tb\n"}]}
    _, cells = csv.reader(table_lines([row], Path("a.tsv")), delimiter="\t")
    assert (cells[:2], json.loads(cells[2])) == (["'-2+3", "-0.5"], row["entities"])


def test_rows_of_two_shapes_are_refused():
    with pytest.raises(InputError, match=r"a\.csv: the result for 2 has other columns"):
        list(table_lines([{"id": "1", "tags": []}, {"id": "2", "entities": []}], Path("a.csv")))
