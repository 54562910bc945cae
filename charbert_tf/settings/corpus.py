"""How a corpus is read, for both preparation and grafting."""

from dataclasses import dataclass

from charbert_tf.settings.base import Settings, setting


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(Settings):
    input_format: str = setting(
        "auto",
        "sentences: one a line. text: running text. In both a blank line ends a document. "
        "jsonl: a document a line.",
        choices=("auto", "sentences", "text", "jsonl"),
    )
    text_field: str = setting("text", "The JSONL field that holds the text.")
