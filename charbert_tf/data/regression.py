"""A user's own scores, for one text or a pair."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from charbert_tf.data.examples import Splits
from charbert_tf.data.scores import score_target, with_scores
from charbert_tf.data.split_files import DataFiles, required_files
from charbert_tf.data.splits import RawSplit, check_parts, to_splits
from charbert_tf.data.text_rows import read_rows
from charbert_tf.errors import InputError


def read(settings: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    parts = {split: read_part(path, settings, split) for split, path in required_files(settings).items()}
    return scored_splits(parts, needs_training=labels is None)


def read_part(path: Path, settings: DataFiles, split: str) -> RawSplit:
    return with_scores(read_rows(path, settings, score_target(is_required=split != "test"), split))


def scored_splits(parts: Mapping[str, RawSplit], needs_training: bool) -> Splits:
    check_parts(parts, needs_training)
    if needs_training and len({row.example.score for row in parts["train"].rows}) < 2:
        raise InputError(
            f"{parts['train'].name}: every row has the same score; "
            "add others, or name the right column with --label_column"
        )
    return to_splits(parts, ())
