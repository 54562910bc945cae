"""PubMed's records and PMC's articles. A document is the title, then the paragraphs."""

from collections.abc import Iterable, Iterator

from charbert_tf.data.formats import articles
from data_prep.formats.base import CorpusFile, RawDocument


def read_pubmed(file: CorpusFile) -> Iterator[RawDocument]:
    return _documents(articles.read_pubmed(file.lines, file.name), "an abstract", file)


def read_jats(file: CorpusFile) -> Iterator[RawDocument]:
    needed = "text" if file.full_text else "an abstract"
    return _documents(articles.read_jats(file.lines, file.name, file.full_text), needed, file)


def _documents(found: Iterable[articles.Article], needed: str, file: CorpusFile) -> Iterator[RawDocument]:
    for _, title, paragraphs in found:
        if paragraphs:
            yield RawDocument(paragraphs if title is None else [title, *paragraphs])
        else:
            file.skipped[f"articles without {needed}"] += 1
