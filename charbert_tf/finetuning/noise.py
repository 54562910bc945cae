"""Misspells a task's examples as the paper does, and keeps their labels valid."""

import dataclasses
import itertools
import random
import re
from collections.abc import Sequence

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
    example = dataclasses.replace(example, text=_TOKEN.sub(with_typo, example.text))
    if (context := example.text_pair) is None:
        return example

    # The context is split at the answers' boundaries, so that their new offsets are known.
    spans = [(a.start, a.start + len(a.text)) for a in example.answers or () if a.start is not None]
    cuts = sorted({0, len(context), *itertools.chain(*spans)})
    parts = [_TOKEN.sub(with_typo, context[start:end]) for start, end in itertools.pairwise(cuts)]
    noisy, moved = (
        "".join(parts),
        dict(zip(cuts, itertools.accumulate(map(len, parts), initial=0), strict=True)),
    )

    def moved_answer(answer: Answer) -> Answer:
        if answer.start is None:
            return answer
        start, end = moved[answer.start], moved[answer.start + len(answer.text)]
        return Answer(noisy[start:end], start)

    answers = example.answers and tuple(map(moved_answer, example.answers))
    return dataclasses.replace(example, text_pair=noisy, answers=answers)
