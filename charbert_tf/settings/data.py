"""Where a task's files are, and which of their columns hold what."""

from dataclasses import dataclass, fields

from charbert_tf.data.columns import ColumnFlags
from charbert_tf.data.split_files import DataFiles
from charbert_tf.settings.base import Settings, setting


@dataclass(frozen=True, kw_only=True)
class ColumnSettings(Settings):
    """Each is a name, or a number from 1 for a table without a header. The usual names need no flag."""

    text_column: str | None = setting(None, "The column or field of the text.", may_change=True)
    text_pair_column: str | None = setting(None, "The column or field of the second text.", may_change=True)
    id_column: str | None = setting(None, "The column or field that names an example.", may_change=True)

    def column_flags(self) -> ColumnFlags:
        return ColumnFlags(self.text_column, self.text_pair_column, self.id_column)


@dataclass(frozen=True, kw_only=True)
class DataSettings(ColumnSettings):
    """A run is tied to the examples that it read, and so not to any of these."""

    data_dir: str | None = setting(
        None,
        "The task's files. For ddi, `sample` is the bundled toy, and the corpus is downloaded if left out.",
        may_change=True,
    )
    train_file: str | None = setting(None, "The training set, if its name is unusual.", may_change=True)
    dev_file: str | None = setting(None, "The dev set (else 20% of the training set).", may_change=True)
    test_file: str | None = setting(None, "The test set.", alias="predict_file", may_change=True)
    label_column: str | None = setting(
        None, "The column or field of the label, score or tag: a name, or a number from 1.", may_change=True
    )

    def data_files(self) -> DataFiles:
        return DataFiles(**{field.name: getattr(self, field.name) for field in fields(DataFiles)})
