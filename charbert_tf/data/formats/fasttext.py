"""fastText's format: one text on each line, with its label as a word that starts with `__label__`."""

import re
from collections.abc import Iterator

from charbert_tf.data.columns import Columns
from charbert_tf.data.formats.jsonl import is_json_object
from charbert_tf.data.formats.records import Record, RowFile
from charbert_tf.errors import InputError

# Commas and semicolons are excluded because `__label__x,text` is a row of a CSV file.
_LABEL = re.compile(r"(?<!\S)__label__([^\s,;]+)(?!\S)")


def read_records(file: RowFile) -> Iterator[Record]:
    for number, line in file.lines():
        labels = _LABEL.findall(line)
        if len(labels) > 1:
            raise InputError(f"{file.path}, line {number}: {len(labels)} labels; give each text one")
        if line.strip():
            values = (_LABEL.sub("", line), labels[0] if labels else None)
            yield Record(number, (), values, Columns(text=0, label=1))


def detect(file: RowFile) -> bool:
    return bool(_LABEL.search(file.first_line)) and not is_json_object(file.first_line)
