"""ClinicalSTS: sentence pairs with similarity scores. The test set's scores are in a separate file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.data.examples import Splits
from charbert_tf.data.formats import row_suffixes
from charbert_tf.data.labels import parse_scores
from charbert_tf.data.readers import read_scored_rows, regression_splits
from charbert_tf.data.split_files import (
    DataFiles,
    files_in,
    name_words,
    required_files,
    splits_in_name,
    without_compression,
)
from charbert_tf.data.splits import RawSplit, require_pairs
from charbert_tf.errors import InputError
from charbert_tf.io.text import read_lines

log = logging.getLogger(__name__)


def read(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    raw_splits = {}
    paths = required_files(files, lambda path: not _holds_gold_scores(path), row_suffixes())
    for split, path in paths.items():
        raw = read_scored_rows(path, files.columns, split)
        require_pairs(raw)
        is_unlabelled = not any(row.example.is_labelled for row in raw.rows)
        raw_splits[split] = _with_gold_scores(raw, path) if is_unlabelled and split == "test" else raw
    return regression_splits(raw_splits, labels)


def _holds_gold_scores(path: Path) -> bool:
    return splits_in_name(path.name) == ["test"] and not {"gs", "gold"}.isdisjoint(name_words(path.name))


def _with_gold_scores(raw: RawSplit, path: Path) -> RawSplit:
    # The scores of `NAME.txt` are in `NAME.gs.sim.txt`. Another test set's scores must not match.
    stem = name_words(Path(without_compression(path.name)).stem)
    gold = [
        other
        for other in files_in(path.parent)
        if other != path and _holds_gold_scores(other) and name_words(other.name)[: len(stem)] == stem
    ]
    if len(gold) > 1:
        raise InputError(f"{path}: both {gold[0].name} and {gold[1].name} could be its scores; move one away")
    if not gold:
        log.info("%s: no %s.gs.sim.txt beside it, so it is not scored.", path, path.stem)
        return raw
    lines = [(line.strip(), f"{gold[0]}, line {number}") for number, line in read_lines(gold[0])]
    scores = parse_scores([(text, place) for text, place in lines if text])
    if len(scores) != len(raw.rows):
        raise InputError(
            f"{gold[0]}: {len(scores)} scores for the {len(raw.rows)} pairs of {path.name}; give one for each"
        )
    rows = zip(raw.rows, scores, strict=True)
    return RawSplit(
        raw.name, [replace(row, example=replace(row.example, score=score)) for row, score in rows]
    )
