"""The settings of the commands that apply a model to a stream of texts."""

from dataclasses import dataclass
from typing import ClassVar

from charbert_tf.errors import InputError
from charbert_tf.settings.base import Settings, setting
from charbert_tf.settings.data import ColumnSettings
from charbert_tf.settings.small_commands import ModelSettings, WindowSettings


@dataclass(frozen=True, kw_only=True)
class StreamSettings(ColumnSettings, ModelSettings):
    input_file: str = setting("-", "The texts; - is standard input.")
    output_file: str = setting("-", "A .csv or .tsv file, or else JSONL; - is standard output.")
    input_format: str = setting(
        "auto",
        "text: one a line, with a tab between the two of a pair. words: a line of words that are split "
        "already. jsonl: an object a line. table: TSV or CSV. auto goes by the file's name and first line.",
        choices=("auto", "text", "words", "jsonl", "table"),
    )
    batch_size: int = setting(32, "Texts read at once.", at_least=1)


@dataclass(frozen=True, kw_only=True)
class OneTextSettings(WindowSettings, StreamSettings):
    text_pair_column: ClassVar[None] = None  # type: ignore[misc]  # no flag: the bare encoder takes one text


@dataclass(frozen=True, kw_only=True)
class VectorSettings(Settings):
    layers: tuple[int, ...] = setting(
        (-1,), "Which layers: 0 is the embeddings, 1 the first and -1 the last."
    )
    combine: str = setting("concat", "How several layers make one vector.", choices=("concat", "sum", "mean"))
    pooling: str = setting(
        "pooler",
        "The vector of a whole text: BERT's tanh pooler, the vector of [CLS], or the mean of the words'.",
        choices=("pooler", "cls", "mean"),
    )


@dataclass(frozen=True, kw_only=True)
class EmbedSettings(VectorSettings, OneTextSettings):
    output_file: str = setting("-", "A .npz file, or else JSONL; - is standard output.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.output_file.lower().endswith((".csv", ".tsv")):
            raise InputError(f"--output_file={self.output_file}: vectors go into a .npz or a .jsonl file")


@dataclass(frozen=True, kw_only=True)
class FillMaskSettings(OneTextSettings):
    top_k: int = setting(5, "Words to give for each [MASK].", at_least=1)
