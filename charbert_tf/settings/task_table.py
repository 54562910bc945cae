"""The table of `--task` names."""

from typing import NamedTuple


class TaskEntry(NamedTuple):
    reader: str  # "module:function" in charbert_tf.data
    kind: str  # its head, in charbert_tf.tasks.kinds
    best_by: str  # the dev figure that picks the epoch to keep
    negative_label: str | None = None  # the class that no average counts
    markers: tuple[str, ...] = ()  # what truncation must keep
    max_seq_length: int = 128


TASKS = {
    "ddi": TaskEntry("corpora.ddi:read", "classification", "f1", "DDI-false", ("@DRUG$", "@DRUG-DRUG$")),
    "chemprot": TaskEntry(
        "corpora.chemprot:read", "classification", "f1", "false", ("@CHEMICAL$", "@GENE$", "@CHEM-GENE$")
    ),
    "i2b2": TaskEntry("corpora.i2b2:read", "tagging", "f1"),
    "mednli": TaskEntry("corpora.mednli:read", "classification", "accuracy"),
    "clinicalsts": TaskEntry("corpora.clinicalsts:read", "regression", "pearson"),
    "classification": TaskEntry("readers:read_classification", "classification", "f1"),
    "regression": TaskEntry("readers:read_regression", "regression", "pearson"),
    "ner": TaskEntry("readers:read_ner", "tagging", "f1"),
    "squad": TaskEntry("readers:read_squad", "answering", "f1", max_seq_length=384),
}
