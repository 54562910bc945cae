"""Guesses a corpus file's format from its name and its first lines."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from charbert_tf.errors import InputError
from data_prep.passages import MAX_WRAP_WIDTH, ends_sentence, split_sentences

LONGEST_LIKELY_SENTENCE = 1000  # characters

_OPENWEBTEXT_NAME = re.compile(r"\d+-[0-9a-f]{32}\.txt")
_JSON_START = re.compile(r'\{\s*("|\}|\Z)|\[\s*(\{|\Z)')
_MARKUP_START = re.compile(
    r"<\?xml|<!doctype|<(html|doc|mediawiki|article|[\w-]+Set)[\s>]|<\w+[^<>]*>\Z", re.IGNORECASE
)
_FIRST_TAG = re.compile(r"(?:<!--.*?-->|[^<]|<[?!])*+<([\w:.-]+)", re.DOTALL)
_FORMAT_OF_A_TAG = {
    "doc": "wikiextractor",
    "mediawiki": "mediawiki",
    "PubmedArticleSet": "pubmed",
    "PubmedArticle": "pubmed",
    "article": "jats",
    "pmc-articleset": "jats",
}
_TABLE_HEADER = re.compile(r'"?[A-Za-z_]\w*"?([,;\t])"?[A-Za-z_]\w*"?(\1"?[A-Za-z_]\w*"?)*')


def guess_format(path: Path, head: Sequence[str], language: str) -> str:
    """`head` is the file's first lines, stripped, starting with one that is not blank."""
    if _OPENWEBTEXT_NAME.fullmatch(path.name):  # first, since a web page may start like anything
        return "document"
    suffix = Path(re.sub(r"\.(gz|bz2|xz)\Z", "", path.name.lower())).suffix
    if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(head[0]):
        return "jsonl"
    if suffix in (".csv", ".tsv") or _TABLE_HEADER.fullmatch(head[0]):
        return "table"
    if suffix in (".xml", ".nxml", ".html", ".htm") or _MARKUP_START.match(head[0]):
        tag = _FIRST_TAG.match("\n".join(head))
        if tag and tag[1] in _FORMAT_OF_A_TAG:
            return _FORMAT_OF_A_TAG[tag[1]]
        raise InputError(
            f"{path}: this looks like XML or HTML, but not PubMed's, PMC's or MediaWiki's; convert it to "
            "JSONL with a `text` field or, if it is prose after all, pass --input_format=text"
        )
    return "sentences" if _one_sentence_a_line(head, language) and not _is_hard_wrapped(head) else "text"


def _one_sentence_a_line(head: Sequence[str], language: str) -> bool:
    lines = [line for line in head if line]
    several = sum(
        len(line) > LONGEST_LIKELY_SENTENCE or len(split_sentences(line, language)) > 1 for line in lines
    )
    # Two splitters disagree now and then.
    return several <= len(lines) // 50


def _is_hard_wrapped(head: Sequence[str]) -> bool:
    """Wrapped lines stop in mid-sentence, and at much the same width."""
    inner = [line for line, following in itertools.pairwise(head) if line and following]
    unfinished = [len(line) for line in inner if not ends_sentence(line)]
    width = max((length for length in unfinished if length <= MAX_WRAP_WIDTH), default=0)
    return sum(0.75 * width <= length <= width for length in unfinished) > 0.4 * len(inner)
