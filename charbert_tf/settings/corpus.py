"""How a corpus is read, wherever one is."""

from dataclasses import dataclass

from charbert_tf.settings.base import Settings, setting

INPUT_FORMATS = {
    "sentences": "a sentence a line, a blank line between documents",
    "text": "raw text to split into sentences, a blank line between documents",
    "document": "raw text, a file a document",
    "jsonl": "a JSON object a line, each a document",
    "table": "CSV or TSV, a row a document",
    "wikiextractor": "WikiExtractor's <doc> form",
    "mediawiki": "a MediaWiki dump",
    "pubmed": "PubMed XML",
    "jats": "PMC articles in JATS XML",
}


@dataclass(frozen=True, kw_only=True)
class CorpusSettings(Settings):
    input_format: str = setting(
        "auto",
        "auto tells each file's own. " + " ".join(f"{name}: {form}." for name, form in INPUT_FORMATS.items()),
        choices=("auto", *INPUT_FORMATS),
    )
    text_field: tuple[str, ...] = setting(
        ("text",),
        "The JSONL field or table column with the text. Of several, the first that is there.",
        alias="text_column",
    )
    language: str = setting("en", "The language code, for splitting sentences.")
    full_text: bool = setting(False, "Read the bodies of PMC articles too, and not only their abstracts.")
    placeholders: str = setting(
        "keep",
        "What becomes of MIMIC's [**Last Name 12**] and ___. word leaves its kind: name, date, hospital...",
        choices=("keep", "remove", "word"),
    )
    skip_broken_files: bool = setting(
        False, "Go on past a broken file, naming and counting it. What came before the damage is kept."
    )
