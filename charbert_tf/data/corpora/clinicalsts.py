"""ClinicalSTS: pairs of sentences with scores, those of the test set in a file of their own."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.data import regression
from charbert_tf.data.examples import Splits
from charbert_tf.data.file_formats import without_compression
from charbert_tf.data.scores import parse_scores
from charbert_tf.data.split_files import DataFiles, files_in, name_words, required_files, splits_in_name
from charbert_tf.data.splits import RawSplit, require_pairs
from charbert_tf.errors import InputError
from charbert_tf.io.text import read_lines

log = logging.getLogger(__name__)


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    parts = {}
    for split, path in required_files(settings, lambda path: not _holds_gold_scores(path)).items():
        part = regression.read_part(path, settings, split)
        require_pairs(part)
        is_bare = not any(row.example.is_labelled for row in part.rows)
        parts[split] = _with_gold_scores(part, path) if is_bare and split == "test" else part
    return regression.scored_splits(parts, needs_training=labels is None)


def _holds_gold_scores(path: Path) -> bool:
    return splits_in_name(path.name) == ["test"] and not {"gs", "gold"}.isdisjoint(name_words(path.name))


def _with_gold_scores(part: RawSplit, path: Path) -> RawSplit:
    # The scores of `NAME.txt` are in `NAME.gs.sim.txt`. Those of another test set must not be taken for them.
    stem = name_words(Path(without_compression(path.name)).stem)
    files = [
        other
        for other in files_in(path.parent)
        if other != path and _holds_gold_scores(other) and name_words(other.name)[: len(stem)] == stem
    ]
    if len(files) > 1:
        raise InputError(
            f"{path}: both {files[0].name} and {files[1].name} could be its scores; move one away"
        )
    if not files:
        log.info("%s: no %s.gs.sim.txt beside it, so it gets no score.", path, path.stem)
        return part
    lines = [(line.strip(), f"{files[0]}, line {number}") for number, line in read_lines(files[0])]
    scores = parse_scores([(text, place) for text, place in lines if text])
    if len(scores) != len(part.rows):
        raise InputError(
            f"{files[0]}: {len(scores)} scores for the {len(part.rows)} pairs of {path.name}; give one a pair"
        )
    rows = zip(part.rows, scores, strict=True)
    return RawSplit(
        part.name, [replace(row, example=replace(row.example, score=score)) for row, score in rows]
    )
