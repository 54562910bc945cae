"""PubMed's records and PMC's articles. A document is the title, then the paragraphs."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from charbert_tf.io.xml_files import read_records
from data_prep.formats.source import Reading, Source

_WITHOUT_PROSE = {
    "table-wrap", "table", "fig", "fig-group", "supplementary-material", "disp-formula", "tex-math",
    "mml:math", "math", "fn", "label", "ref-list", "object-id", "media", "graphic",
}  # fmt: skip
_CITATION = "\0"  # XML cannot hold it
_CITATIONS = re.compile(r" ?(?:[\[(] ?\0[\0 ,;–-]*[\])]|\0(?:[ ,;–-]*\0)*)")


def read_pubmed(reading: Reading) -> Iterator[Source]:
    for record in read_records(reading.lines, reading.name, ["PubmedArticle", "PubmedBookArticle"]):
        abstract = record.iterfind(".//Abstract/AbstractText")
        yield from _document(record.find(".//ArticleTitle"), abstract, "an abstract", reading)


def read_jats(reading: Reading) -> Iterator[Source]:
    for article in read_records(reading.lines, reading.name, ["article"]):
        parts, needed = article.findall("front/article-meta/abstract"), "an abstract"
        if reading.settings.full_text:
            parts, needed = parts + article.findall("body"), "text"
        title = article.find("front/article-meta/title-group/article-title")
        yield from _document(title, (p for part in parts for p in _paragraphs(part)), needed, reading)


def _document(
    title: Element | None, paragraphs: Iterable[Element], needed: str, reading: Reading
) -> Iterator[Source]:
    if texts := list(filter(None, map(_text, paragraphs))):
        yield Source(texts if title is None else [_text(title), *texts])
    else:
        reading.skipped[f"articles without {needed}"] += 1


def _paragraphs(element: Element) -> Iterator[Element]:
    for child in element:
        if child.tag == "p":
            yield child
        elif child.tag not in _WITHOUT_PROSE:
            yield from _paragraphs(child)


def _text(element: Element) -> str:
    return _CITATIONS.sub("", " ".join("".join(_pieces(element)).split())).strip()


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        # "[3]" is no part of a sentence, but "Lee et al. (2003)" may be its subject.
        if child.get("ref-type") == "bibr" and not any(map(str.isalpha, "".join(child.itertext()))):
            yield _CITATION
        elif child.tag in ("p", "break"):  # a paragraph of a list within this one
            yield from (" ", *_pieces(child), " ")
        elif child.tag not in _WITHOUT_PROSE:
            yield from _pieces(child)
        yield child.tail or ""
