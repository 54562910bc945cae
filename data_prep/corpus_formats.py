"""Guesses a corpus file's format from its name and its first lines."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

from charbert_tf.errors import InputError
from data_prep.passages import MAX_WRAP_WIDTH, ends_sentence, split_sentences

DESCRIPTIONS = {
    "sentences": "a sentence a line, a blank line between documents",
    "text": "raw text to split into sentences, a blank line between documents",
    "jsonl": "a JSON object a line, each a document",
}
LONGEST_LIKELY_SENTENCE = 1000  # characters

_JSON_START = re.compile(r'\{\s*("|\}|\Z)|\[\s*(\{|\Z)')
_MARKUP_START = re.compile(r"<\?xml|<!doctype|<(html|doc|mediawiki|article|\w+Set)[\s>]|<\w+[^<>]*>\Z", re.I)
_TABLE_HEADER = re.compile(r'"?[A-Za-z_]\w*"?([,;\t])"?[A-Za-z_]\w*"?(\1"?[A-Za-z_]\w*"?)*')


def guess_format(path: Path, head: Sequence[str], language: str) -> str:
    """`head` is the file's first lines, stripped, starting with one that is not blank."""
    suffix = Path(re.sub(r"\.(gz|bz2|xz)\Z", "", path.name.lower())).suffix
    if suffix in (".jsonl", ".ndjson", ".json") or _JSON_START.match(head[0]):
        return "jsonl"
    if suffix in (".csv", ".tsv") or _TABLE_HEADER.fullmatch(head[0]):
        raise _refusal(path, "a table (CSV or TSV)")
    if suffix in (".xml", ".nxml", ".html", ".htm") or _MARKUP_START.match(head[0]):
        raise _refusal(path, "XML or HTML")
    return "sentences" if _one_sentence_a_line(head, language) and not _is_hard_wrapped(head) else "text"


def _refusal(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path}: this looks like {kind}, which would be learnt as if it were prose; convert it to JSONL "
        "with a `text` field or, if it is prose after all, pass --input_format=text"
    )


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
