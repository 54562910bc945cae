"""PubTator's text format: a title, an abstract, and then a line for each mention and each relation."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from charbert_tf.data.documents import Document
from charbert_tf.data.formats.annotations import AnnotatedFile, Link, to_document
from charbert_tf.data.formats.offsets import Span
from charbert_tf.data.notices import Notices
from charbert_tf.errors import InputError

_TEXT = re.compile(r"\s*([^|\s]+)\|([ta])\|(.*)")
_OFFSET = re.compile(r" *[0-9]{1,9} *")


@dataclass
class _Article:
    id: str
    place: str
    title: str
    abstract: str | None = None
    spans: list[Span] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)


def detect(file: AnnotatedFile) -> bool:
    return any(map(_TEXT.fullmatch, file.head.split("\n")[:5]))


def read(file: AnnotatedFile, notices: Notices) -> Iterator[Document]:
    article = None
    for number, line in file.member.lines():
        place = f"{file.path}, line {number}"
        text = _TEXT.fullmatch(line)
        if text and text[2] == "t":
            if article:
                yield _document(article, notices)
            article = _Article(text[1], place, text[3])
        elif line.startswith("#"):
            notices.note("comment lines left out", place)
        elif line := line.strip():
            if not text and "\t" not in line:
                raise _bad_line(line, place)
            id_ = text[1] if text else line.split("\t")[0].strip()
            if article is None or id_ != article.id:
                raise InputError(
                    f"{place}: {id_!r:.60} is not the id of the title above; put ID|t|TITLE first"
                )
            if not text:
                _add_annotation(line, place, article)
            elif article.abstract is None:
                article.abstract = text[3]
            else:
                raise InputError(f"{place}: document {id_} already has an abstract; keep one")
    if article:
        yield _document(article, notices)


def _add_annotation(line: str, place: str, article: _Article) -> None:
    cells = line.split("\t")
    if len(cells) >= 5 and all(map(_OFFSET.fullmatch, cells[1:3])):
        start, end = int(cells[1]), int(cells[2])
        id_, concepts = f"{article.id}:{start}-{end}", "".join(cells[5:6])
        article.spans.append(Span(id_, ((start, end),), cells[4], place, cells[3], concepts))
    elif len(cells) in (4, 5) and any(map(str.isalpha, cells[1])):  # BioRED's fifth cell says if it is novel
        article.links.append(Link(cells[2], cells[3], cells[1], place, joins_concepts=True))
    else:
        raise _bad_line(line, place)


def _bad_line(line: str, place: str) -> InputError:
    return InputError(
        f"{place}: {line!r:.80} is not a PubTator line; with tabs between them, give ID START END TEXT TYPE "
        "CONCEPT for a mention, or ID LABEL CONCEPT CONCEPT for a relation"
    )


def _document(article: _Article, notices: Notices) -> Document:
    text, passages = article.title, [(0, len(article.title))]
    if article.abstract:
        text = f"{article.title} {article.abstract}"
        passages.append((len(article.title) + 1, len(text)))
    blank = Document(article.id, text, place=article.place, passages=tuple(passages))
    return to_document(blank, article.spans, article.links, notices)
