"""Tells which relation examples come from one document, so that holding out does not part them."""

import difflib
import itertools
import logging
import re
from collections.abc import Sequence

from charbert_tf.data.examples import Example
from charbert_tf.data.relation_schemes import CHEMPROT, DDI, RelationScheme

log = logging.getLogger(__name__)

_MARKERS = DDI.markers + CHEMPROT.markers
_WORD = re.compile("|".join([*map(re.escape, _MARKERS), r"\w+"]))


def document_keys(scheme: RelationScheme, examples: Sequence[Example]) -> list[str]:
    """For each example, its document if the ids tell it, else a key shared by the rows of its sentence."""
    matches = [match for example in examples if (match := scheme.pair_id.fullmatch(example.id))]
    if len(matches) == len(examples):
        return [match[1] for match in matches]
    log.info("Not every id names a document: counting each sentence as one.")
    return _sentence_keys([example.text for example in examples])


def _sentence_keys(texts: Sequence[str]) -> list[str]:
    words = {text: _WORD.findall(text) for text in texts}
    parent = {text: text for text in texts}

    def root(text: str) -> str:
        while parent[text] != text:
            parent[text] = parent[parent[text]]
            text = parent[text]
        return text

    # Comparing all rows with all is too slow. A sentence's rows are neighbours in the file or, if that was
    # shuffled, mostly so when sorted by their start or their end.
    for order in (list(words), sorted(words), sorted(words, key=lambda text: text[::-1])):
        for one, other in itertools.pairwise(order):
            low, high = sorted([root(one), root(other)])
            if low != high and _differ_only_at_markers(words[one], words[other]):
                parent[high] = low
    return [root(text) for text in texts]


def _differ_only_at_markers(one: list[str], other: list[str]) -> bool:
    if len(set(one) & set(other)) * 2 < len(set(one) | set(other)):
        return False
    changes = difflib.SequenceMatcher(a=one, b=other, autojunk=False).get_opcodes()
    return all(
        kind == "equal" or any(word in _MARKERS for word in one[a:b] + other[c:d])
        for kind, a, b, c, d in changes
    )
