"""PubMed's records and PMC's articles. A document is the title, then the paragraphs."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from charbert_tf.io.xml_files import read_records
from data_prep.formats.base import CorpusFile, RawDocument

_TAGS_WITHOUT_PROSE = {
    "table-wrap", "table", "fig", "fig-group", "supplementary-material", "disp-formula", "tex-math",
    "mml:math", "math", "fn", "label", "ref-list", "object-id", "media", "graphic",
}  # fmt: skip
_CITATION = "\0"  # marks a citation; XML text cannot contain this character
_CITATIONS = re.compile(r" ?(?:[\[(] ?\0[\0 ,;–-]*[\])]|\0(?:[ ,;–-]*\0)*)")


def read_pubmed(file: CorpusFile) -> Iterator[RawDocument]:
    for record in read_records(file.lines, file.name, ["PubmedArticle", "PubmedBookArticle"]):
        abstract = record.iterfind(".//Abstract/AbstractText")
        yield from _document(record.find(".//ArticleTitle"), abstract, "an abstract", file)


def read_jats(file: CorpusFile) -> Iterator[RawDocument]:
    for article in read_records(file.lines, file.name, ["article"]):
        parts, needed = article.findall("front/article-meta/abstract"), "an abstract"
        if file.full_text:
            parts, needed = parts + article.findall("body"), "text"
        title = article.find("front/article-meta/title-group/article-title")
        yield from _document(title, (p for part in parts for p in _paragraphs(part)), needed, file)


def _document(
    title: Element | None, paragraphs: Iterable[Element], needed: str, file: CorpusFile
) -> Iterator[RawDocument]:
    if texts := list(filter(None, map(_text, paragraphs))):
        yield RawDocument(texts if title is None else [_text(title), *texts])
    else:
        file.skipped[f"articles without {needed}"] += 1


def _paragraphs(element: Element) -> Iterator[Element]:
    for child in element:
        if child.tag == "p":
            yield child
        elif child.tag not in _TAGS_WITHOUT_PROSE:
            yield from _paragraphs(child)


def _text(element: Element) -> str:
    return _CITATIONS.sub("", " ".join("".join(_pieces(element)).split())).strip()


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        # "[3]" is not part of the sentence, but "Lee et al. (2003)" may be its subject.
        if child.get("ref-type") == "bibr" and not any(map(str.isalpha, "".join(child.itertext()))):
            yield _CITATION
        elif child.tag in ("p", "break"):  # a line break, or a list item nested in this paragraph
            yield from (" ", *_pieces(child), " ")
        elif child.tag not in _TAGS_WITHOUT_PROSE:
            yield from _pieces(child)
        yield child.tail or ""
