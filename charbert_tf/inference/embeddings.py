"""Requests -> word and sentence vectors, as NumPy arrays."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from charbert_tf.data.examples import Example
from charbert_tf.settings.using import VectorSettings
from charbert_tf.tasks.embedding import Embedder, States
from charbert_tf.tasks.reader import ragged_strings, strings


@dataclass(frozen=True, eq=False)
class Embedding:
    """One text. [CLS] and [SEP] are not among its words."""

    words: list[str]  # normalised; or as they were given, if they came already split
    offsets: list[tuple[int, int]]  # text[start:end] is each word; split words count as joined by spaces
    vectors: np.ndarray  # [words, size]
    pooled: np.ndarray  # [size]


class Embedded(NamedTuple):
    embedding: Embedding
    cls: np.ndarray  # [size], as is the next
    sep: np.ndarray


_Split = tuple[list[str], list[tuple[int, int]]]


def embed(embedder: Embedder, examples: Sequence[Example], settings: VectorSettings) -> list[Embedded]:
    """One batch, in which texts and already split words may be mixed."""
    texts = [example.text for example in examples if example.words is None]
    given = [example.words for example in examples if example.words is not None]
    of_texts, of_given = _of_texts(embedder, texts, settings), _of_given(embedder, given, settings)
    return [next(of_texts if example.words is None else of_given) for example in examples]


def _of_texts(embedder: Embedder, texts: list[str], settings: VectorSettings) -> Iterator[Embedded]:
    tokens, states = embedder.of_texts(strings(texts), settings.layers)
    splits = [
        ([word.decode() for word in words], list(zip(starts, ends, strict=True)))
        for words, starts, ends in zip(*(rows.to_list() for rows in tokens), strict=True)
    ]
    yield from _by_text(splits, states, settings)


def _of_given(
    embedder: Embedder, given: list[tuple[str, ...]], settings: VectorSettings
) -> Iterator[Embedded]:
    splits = []
    for words in given:
        starts = itertools.accumulate((len(word) + 1 for word in words), initial=0)
        splits.append((list(words), [(at, at + len(word)) for word, at in zip(words, starts, strict=False)]))
    yield from _by_text(splits, embedder.of_given_words(ragged_strings(given), settings.layers), settings)


def _by_text(splits: list[_Split], states: States, settings: VectorSettings) -> Iterator[Embedded]:
    all_words, cls, sep = (
        _combined(v.numpy(), settings) for v in (states.words.values, states.cls, states.sep)
    )
    by_text = np.split(all_words, states.words.row_limits().numpy()[:-1])
    pooler = states.pooled.numpy()
    for row, ((words, offsets), vectors) in enumerate(zip(splits, by_text, strict=True)):
        mean = vectors.sum(axis=0) / max(len(vectors), 1)
        pooled = {"pooler": pooler[row], "cls": cls[row], "mean": mean}[settings.pooling]
        yield Embedded(Embedding(words, offsets, vectors, pooled), cls[row], sep[row])


def _combined(side_by_side: np.ndarray, settings: VectorSettings) -> np.ndarray:
    if settings.combine == "concat":
        return side_by_side
    total = np.sum(np.split(side_by_side, len(settings.layers), axis=1), axis=0)
    return total / len(settings.layers) if settings.combine == "mean" else total
