"""The labelled examples that a run or a study was scored on, kept so that a report needs no other file."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from charbert_tf.data.examples import Answer, Example, Splits
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_versioned
from charbert_tf.io.writing import json_line, write_text
from charbert_tf.settings.task_table import TASKS

FORMAT_VERSION = 1
_FILE = "answer_key.json"


@dataclass(frozen=True)
class AnswerKey:
    task: str
    split: str
    labels: list[str]
    negative_label: str | None
    missed: list[str]  # the labels of gold items that no example stands for
    examples: list[Example]


def scored_split(data: Splits) -> str | None:
    """The test set if it is labelled, else the dev set."""
    labelled = (
        name
        for name in ("test", "dev")
        if (examples := getattr(data, name)) and all(e.is_labelled for e in examples)
    )
    return next(labelled, None)


def write_answer_key(folder: Path, data: Splits, task: str, negative_label: str | None) -> None:
    if not (split := scored_split(data)):
        return
    negative_label = negative_label or TASKS[task].negative_label
    key = AnswerKey(
        task, split, list(data.labels), negative_label, data.missed.get(split, []), getattr(data, split)
    )
    fields = dataclasses.asdict(key)
    fields["examples"] = [
        {k: v for k, v in example.items() if v is not None} for example in fields["examples"]
    ]
    # A line an example, since a line's length is limited.
    write_text(
        folder / _FILE,
        json_line({"format_version": FORMAT_VERSION, **fields}).replace(' {"id": ', '\n{"id": '),
    )


def read_answer_key(folder: Path) -> AnswerKey:
    if not (folder / _FILE).exists():
        raise InputError(f"{folder}: it has no {_FILE}, so it was scored on no labelled examples")
    fields = read_versioned(folder / _FILE, FORMAT_VERSION)
    del fields["format_version"]
    examples = []
    for example in fields.pop("examples"):
        if "answers" in example:
            example["answers"] = [Answer(**answer) for answer in example["answers"]]
        example |= {name: tuple(value) for name, value in example.items() if isinstance(value, list)}
        examples.append(Example(**example))
    if fields["task"] not in TASKS:
        raise InputError(
            f"{folder / _FILE}: the task {fields['task']!r} is unknown here; upgrade charbert-tf"
        )
    return AnswerKey(examples=examples, **fields)
