"""Sentence splitting, for pre-training corpora and for annotated documents."""

import bisect
import itertools
from collections.abc import Iterable, Sequence

import sentencex


def split_sentences(paragraph: str, language: str) -> list[str]:
    """The sentences in order, without surrounding whitespace. `language` is a code such as "en"."""
    return [sentence for piece in sentencex.segment(language, paragraph) if (sentence := piece.strip())]


def sentence_spans(
    text: str, language: str, keep_whole: Iterable[tuple[int, int]] = ()
) -> list[tuple[int, int]]:
    """The (start, end) of each sentence, without surrounding whitespace.

    No boundary falls inside a span of `keep_whole`: the splitter can take the full stop in an entity such as
    `E. coli gyrase` for a sentence's end.
    """
    return spans_between(text, sentence_ends(text, language), keep_whole)


def sentence_ends(text: str, language: str) -> list[int]:
    cuts, end = [], 0
    for sentence in split_sentences(text, language):
        if (start := text.find(sentence, end)) >= 0:
            cuts.append(end := start + len(sentence))
    return cuts


def spans_between(
    text: str, cuts: Sequence[int], keep_whole: Iterable[tuple[int, int]] = ()
) -> list[tuple[int, int]]:
    """`sentence_spans` for boundaries that are already known. `cuts` are in ascending order."""
    inside: set[int] = set()
    for start, end in keep_whole:
        inside.update(cuts[bisect.bisect_right(cuts, start) : bisect.bisect_left(cuts, end)])
    spans = []
    for start, end in itertools.pairwise([0, *(cut for cut in cuts if cut not in inside), len(text)]):
        if stripped := (piece := text[start:end]).strip():
            start += len(piece) - len(piece.lstrip())
            spans.append((start, start + len(stripped)))
    return spans
