"""The table of `--task` names."""

from typing import NamedTuple


class TaskEntry(NamedTuple):
    reader: str  # the module of charbert_tf.data that has its `read`
    kind: str  # its head, in charbert_tf.tasks.kinds
    best_by: str  # the dev figure that picks the epoch to keep
    negative_label: str | None = None  # the class that no average counts
    markers: tuple[str, ...] = ()  # what truncation must keep
    max_seq_length: int = 128


TASKS = {
    "ddi": TaskEntry("corpora.ddi", "classification", "f1", "DDI-false", ("@DRUG$", "@DRUG-DRUG$")),
    "chemprot": TaskEntry(
        "corpora.chemprot", "classification", "f1", "false", ("@CHEMICAL$", "@GENE$", "@CHEM-GENE$")
    ),
    "i2b2": TaskEntry("corpora.i2b2", "tagging", "f1"),
    "mednli": TaskEntry("corpora.mednli", "classification", "accuracy"),
    "clinicalsts": TaskEntry("corpora.clinicalsts", "regression", "pearson"),
    "classification": TaskEntry("classification", "classification", "f1"),
    "regression": TaskEntry("regression", "regression", "pearson"),
    "ner": TaskEntry("ner", "tagging", "f1"),
    "squad": TaskEntry("formats.squad", "answering", "f1", max_seq_length=384),
}
