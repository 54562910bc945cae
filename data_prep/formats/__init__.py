"""A reader for each --input_format: numbered lines in, documents out."""

from data_prep.formats import articles, plain, records, wikipedia
from data_prep.formats.source import Reader

READERS: dict[str, Reader] = {
    "sentences": plain.read_sentences,
    "text": plain.read_text,
    "document": plain.read_document,
    "jsonl": records.read_jsonl,
    "table": records.read_table,
    "wikiextractor": wikipedia.read_extracted,
    "mediawiki": wikipedia.read_dump,
    "pubmed": articles.read_pubmed,
    "jats": articles.read_jats,
}
