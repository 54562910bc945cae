"""The settings of the commands that train nothing."""

from dataclasses import dataclass

from charbert_tf.settings.base import REQUIRED, Settings, setting


@dataclass(frozen=True, kw_only=True)
class DemoSettings(Settings):
    output_dir: str = setting("output/demo", "Where the records, the models and the export go.")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    init_checkpoint: str = setting(
        REQUIRED, "A model folder, a run's output_dir, a foreign checkpoint or a Hub id."
    )


@dataclass(frozen=True, kw_only=True)
class ConvertSettings(ModelSettings):
    output_dir: str = setting(REQUIRED, "The folder to make.")
    layout: str = setting(
        "charbert",
        "charbert: our model folder. pytorch: the authors' Hub layout, or transformers' for a BERT.",
        choices=("charbert", "pytorch"),
    )


@dataclass(frozen=True, kw_only=True)
class WindowSettings(Settings):
    max_seq_length: int | None = setting(
        None,
        "The encoder reads a longer text through overlapping windows of this many tokens "
        "(as many as it was pre-trained on).",
        at_least=8,
    )


@dataclass(frozen=True, kw_only=True)
class ExportSettings(WindowSettings, ModelSettings):
    output_dir: str = setting(REQUIRED, "The export goes into this folder's next numbered version.")
    head: bool = setting(True, "Serve the fine-tuned head, if there is one. Otherwise serve word vectors.")
