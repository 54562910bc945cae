"""Wikipedia: WikiExtractor's output, or a MediaWiki XML dump."""

import html
import re
from collections.abc import Iterator

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.wikicode import Wikicode

from charbert_tf.errors import InputError
from charbert_tf.io.xml_files import read_records
from data_prep.formats.base import CorpusFile, RawDocument

_ESCAPE = re.compile("&(amp|lt|gt|quot);")
# Citations are a third of an article, so removing them before parsing saves time.
_REFERENCE = re.compile(r"<ref\b[^<>]*/>|<ref\b[^<>]*>[^<]*+(?:<(?!/?ref\b)[^<]*+)*+</ref\s*>", re.IGNORECASE)
_LINE_OF_CATEGORIES = re.compile(r"^(?:\[\[[^\[\]:|\n]+:[^\[\]\n]*\]\] *)+$", re.MULTILINE)
_MEDIA = re.compile(r"[^:]+:.+\.(jpe?g|png|svg|gif|tiff?|og[gav]|webm|webp|wav|mp3|flac|mid|pdf|djvu)", re.I)
_TAGS_WITHOUT_PROSE = {
    "ref", "references", "table", "gallery", "math", "chem", "ce", "timeline", "imagemap", "score", "graph",
    "source", "syntaxhighlight", "pre", "hiero", "mapframe",
}  # fmt: skip
_NOT_PROSE = re.compile(r"[*#:;|!{}=]|__[A-Z]+__|----")  # how lists and stray table rows start
_EMPHASIS = re.compile("'{2,}")
_EMPTIED_BRACKETS = re.compile(r" ?\([ ,;]*\)|(?<=\()[ ,;]+")


def read_extracted(file: CorpusFile) -> Iterator[RawDocument]:
    """The <doc> format is not valid XML, because older versions of WikiExtractor escape nothing."""
    lines = iter(file.lines)

    def body(opened_at: int) -> Iterator[str]:
        for _, line in lines:
            if line.strip() == "</doc>":
                return
            if line.startswith("<doc id="):
                break
            if line.strip():
                yield unescaped(line.strip())
        raise InputError(f"{file.name}, line {opened_at}: this <doc> is never closed; extract it again")

    for number, line in lines:
        if re.match(r"\s*<doc[\s>]", line):
            yield RawDocument(body(number))
        elif line.strip():
            raise InputError(f"{file.name}, line {number}: expected <doc ...>, found {line!r:.60}")


def unescaped(text: str) -> str:
    """Newer versions of WikiExtractor escape their text for HTML."""
    return _ESCAPE.sub(lambda found: html.unescape(found[0]), text)


def read_dump(file: CorpusFile) -> Iterator[RawDocument]:
    for page in read_records(file.lines, file.name, ["page"]):
        revisions = page.findall("revision")
        if page.find("redirect") is not None:
            file.skipped["redirects"] += 1
        elif page.findtext("ns", "0") != "0":
            file.skipped["wiki pages that are no articles"] += 1
        else:
            text = revisions[-1].findtext("text", "") if revisions else ""
            yield RawDocument([text], "wikitext")  # stripping is slow, so it is left to the workers


def prose_of(wikitext: str) -> list[str]:
    """The paragraphs, without headings, lists, tables, templates, citations, formulas and captions."""
    wikitext = _LINE_OF_CATEGORIES.sub("", _REFERENCE.sub("", wikitext))
    visible = _visible_text(mwparserfromhell.parse(wikitext, skip_style_tags=True))
    lines = (" ".join(_EMPHASIS.sub("", line).split()) for line in visible.split("\n"))
    return [_EMPTIED_BRACKETS.sub("", line) for line in lines if line and not _NOT_PROSE.match(line)]


def _visible_text(code: Wikicode) -> str:
    parts = []
    for node in code.nodes:
        if isinstance(node, nodes.Text):
            parts.append(node.value)
        elif isinstance(node, nodes.HTMLEntity):
            parts.append(html.unescape(str(node)))
        elif isinstance(node, nodes.Wikilink) and not _MEDIA.fullmatch(str(node.title).strip()):
            parts.append(_visible_text(node.text or node.title))
        elif isinstance(node, nodes.ExternalLink) and node.title:
            parts.append(_visible_text(node.title))
        elif isinstance(node, nodes.Tag) and (tag := str(node.tag).lower()) not in _TAGS_WITHOUT_PROSE:
            parts.append(" " if tag == "br" else node.wiki_markup or _visible_text(node.contents))
    return "".join(parts)
