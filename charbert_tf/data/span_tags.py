"""Converts a document's entities, which are spans of characters, to sentences of words with IOB2 tags."""

import bisect
import functools
import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from charbert_tf.data.documents import Document, Entity
from charbert_tf.data.examples import Example
from charbert_tf.data.formats.offsets import trimmed
from charbert_tf.data.tag_schemes import OUTSIDE
from charbert_tf.text.sentences import sentence_ends, spans_between

# Why tags cannot express an entity exactly.
DISCONTINUOUS = "are discontinuous"
CROSSING = "cross sentences"
CUTTING = "cut a word"
OVERLAPPING = "lie in or overlap another"

# ASCII symbols and ideographs, as in text/words.py, which needs TensorFlow.
_OWN_WORD = re.compile(
    r"[!-/:-@\[-`{-~\u1FEF\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF\U00020000-\U0002A6DF"
    r"\U0002A700-\U0002CEAF\U0002F800-\U0002FA1F]"
)
_WORD = re.compile(r"p|w(?:[wi]*w)?")  # over the classes of `_character_class`

_Span = tuple[int, int]


def word_spans(text: str) -> list[_Span]:
    """Splits as BERT's BasicTokenizer does: at whitespace, and around each punctuation mark and ideograph."""
    return [match.span() for match in _WORD.finditer("".join(map(_character_class, text)))]


@functools.cache
def _character_class(character: str) -> str:
    """A space, `p` for a word of its own, `i` for an invisible character, or `w` for part of a word."""
    category = unicodedata.category(character)[0]
    if character in "\t\n\r" or category == "Z":
        return " "
    if category == "P" or _OWN_WORD.match(character):
        return "p"
    return "i" if category == "C" or character == "\ufffd" else "w"


@dataclass(frozen=True)
class Tagged:
    sentences: list[Example]
    inexact: list[tuple[Entity, str]]  # the entities that the tags do not express exactly, with the cause


def tag_document(document: Document, approximate: bool) -> Tagged:
    """Every entity needs a type. Of two that overlap, the longer is tagged.

    For scoring, an entity is tagged exactly or not at all, and has no effect on the words and sentences.
    With `approximate`, for training, no sentence ends inside an entity, one that cuts a word gets the whole
    word, and a discontinuous one gets its whole extent or else its longest free fragment.
    """
    text, pieces_of = document.text, _distinct(document)
    keep_whole = [piece for pieces in pieces_of.values() for piece in pieces] if approximate else []
    sentences = [
        [(start + a, start + b) for a, b in word_spans(text[start:end])]
        for start, end in spans_between(text, _sentence_cuts(document), keep_whole)
    ]
    words = _Words([sentence for sentence in sentences if sentence])
    inexact = []
    for entity in sorted(pieces_of, key=lambda entity: (entity.start - entity.end, entity.start)):
        pieces = pieces_of[entity]
        cause = DISCONTINUOUS if len(pieces) > 1 else words.obstacle(pieces[0])
        if cause or not words.tag(pieces[0], entity):
            inexact.append((entity, cause or OVERLAPPING))
    for entity, _ in inexact if approximate else ():
        longest_first = sorted(pieces_of[entity], key=lambda piece: piece[0] - piece[1])
        for span in [(entity.start, entity.end), *longest_first]:
            if words.tag(span, entity):
                break
    examples = []
    for number, (first, end) in enumerate(itertools.pairwise(words.sentence_starts)):
        spelt = tuple(text[words.starts[at] : words.ends[at]] for at in range(first, end))
        tags = tuple(words.tags[first:end])
        examples.append(Example(f"{document.id}.s{number}", " ".join(spelt), words=spelt, tags=tags))
    return Tagged(examples, inexact)


def _distinct(document: Document) -> dict[Entity, list[_Span]]:
    """The entities that differ in place or type, each with its fragments joined across whitespace."""
    found: dict[tuple[tuple[_Span, ...], str | None], Entity] = {}
    for entity in document.entities:
        given = entity.fragments or ((entity.start, entity.end),)
        joined: list[_Span] = []
        for start, end in trimmed(document.text, given) or given:
            if joined and not document.text[joined[-1][1] : start].strip():
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((start, end))
        found.setdefault((tuple(joined), entity.type), entity)
    return {entity: list(pieces) for (pieces, _), entity in found.items()}


def _sentence_cuts(document: Document) -> list[int]:
    given = [*(document.passages or ()), *(document.sentences or ())]
    cuts = sorted({0, len(document.text), *itertools.chain(*given)})
    if document.sentences is None:
        for start, end in list(itertools.pairwise(cuts)):
            cuts += [start + cut for cut in sentence_ends(document.text[start:end], "en")]
    return sorted(cuts)


class _Words:
    """All the words of a document, with the tags given so far."""

    def __init__(self, sentences: Sequence[Sequence[_Span]]) -> None:
        self.starts = [start for sentence in sentences for start, _ in sentence]
        self.ends = [end for sentence in sentences for _, end in sentence]
        self.sentence_starts = list(itertools.accumulate(map(len, sentences), initial=0))
        self.tags = [OUTSIDE] * len(self.starts)

    def obstacle(self, span: _Span) -> str | None:
        """Why the span is not exactly some words of one sentence, if it is not."""
        if (covered := self._covered(span)) and self._crosses(covered):
            return CROSSING
        return None if covered and (self.starts[covered[0]], self.ends[covered[-1]]) == span else CUTTING

    def tag(self, span: _Span, entity: Entity) -> bool:
        """Tags the words that the span touches, if they are free and in one sentence."""
        covered = self._covered(span)
        if not covered or self._crosses(covered) or any(self.tags[at] != OUTSIDE for at in covered):
            return False
        for at in covered:
            self.tags[at] = f"{'B' if at == covered[0] else 'I'}-{entity.type}"
        return True

    def _covered(self, span: _Span) -> range:
        return range(bisect.bisect_right(self.ends, span[0]), bisect.bisect_left(self.starts, span[1]))

    def _crosses(self, covered: range) -> bool:
        return self.sentence_starts[bisect.bisect_right(self.sentence_starts, covered[0])] <= covered[-1]
