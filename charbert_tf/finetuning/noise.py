"""Misspells a task's examples as the paper does, and keeps their labels valid."""

import dataclasses
import itertools
import random
import re
from collections.abc import Iterable, Sequence

from charbert_tf.data.documents import Entity
from charbert_tf.data.examples import Answer, Example
from charbert_tf.text.misspellings import misspell

# An entity marker such as @DRUG$, a special token, or else a word.
_TOKEN = re.compile(r"@[A-Z][A-Z_-]*\$|\[(?:CLS|SEP|MASK)\]|(?P<word>[^\W_]+)")


def with_noise(examples: Sequence[Example], share: float, seed: str) -> list[Example]:
    """Each word is misspelt with probability `share`. Under one seed, a higher share only adds typos."""
    if not share:
        return list(examples)
    return [
        _noisy(example, share, random.Random(f"{seed} {index}")) for index, example in enumerate(examples)
    ]


def _noisy(example: Example, share: float, rng: random.Random) -> Example:
    def with_typo(token: re.Match[str]) -> str:
        if not token["word"]:
            return token[0]
        draw, misspelt = rng.random(), misspell(token[0], rng)
        return misspelt if draw < share else token[0]

    if example.words is not None:
        words = tuple(_TOKEN.sub(with_typo, word) for word in example.words)
        return dataclasses.replace(example, words=words, text=" ".join(words))

    def noisy_text(text: str, offsets: Iterable[int]) -> tuple[str, dict[int, int]]:
        """The text is split at `offsets`, so that it is known where each has moved to."""
        cuts = sorted({0, len(text), *offsets})
        parts = [_TOKEN.sub(with_typo, text[start:end]) for start, end in itertools.pairwise(cuts)]
        moved = itertools.accumulate(map(len, parts), initial=0)
        return "".join(parts), dict(zip(cuts, moved, strict=True))

    if example.entities:
        spans = [span for e in example.entities for span in ((e.start, e.end), *(e.fragments or ()))]
        text, moved = noisy_text(example.text, itertools.chain(*spans))
        return dataclasses.replace(
            example, text=text, entities=tuple(_moved(e, moved) for e in example.entities)
        )
    example = dataclasses.replace(example, text=_TOKEN.sub(with_typo, example.text))
    if (context := example.text_pair) is None:
        return example

    spans = [(a.start, a.start + len(a.text)) for a in example.answers or () if a.start is not None]
    noisy, moved = noisy_text(context, itertools.chain(*spans))

    def moved_answer(answer: Answer) -> Answer:
        if answer.start is None:
            return answer
        start, end = moved[answer.start], moved[answer.start + len(answer.text)]
        return Answer(noisy[start:end], start)

    answers = example.answers and tuple(map(moved_answer, example.answers))
    return dataclasses.replace(example, text_pair=noisy, answers=answers)


def _moved(entity: Entity, moved: dict[int, int]) -> Entity:
    fragments = entity.fragments and tuple((moved[start], moved[end]) for start, end in entity.fragments)
    return dataclasses.replace(entity, start=moved[entity.start], end=moved[entity.end], fragments=fragments)
