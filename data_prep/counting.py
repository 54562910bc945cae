"""Counts the words of a corpus without preparing it."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence

import tensorflow as tf

from charbert_tf.errors import InputError
from charbert_tf.progress import Progress
from charbert_tf.settings.corpus import CorpusSettings
from charbert_tf.text.words import split_words
from data_prep.corpus import Document, find_files, read_documents

log = logging.getLogger(__name__)

_CHARACTERS_AT_ONCE = 1_000_000


def count_words(patterns: Sequence[str], settings: CorpusSettings, lower_case: bool) -> Counter[str]:
    skipped: Counter[str] = Counter()
    documents = read_documents(
        find_files(patterns),
        input_format=settings.input_format,
        text_field=settings.text_field,
        document_sentences=None,
        skipped=skipped,
    )
    counts: Counter[str] = Counter()
    with Progress("Counting words", None) as progress:
        for passages in _runs_of_passages(documents):
            words = split_words(tf.constant(passages, tf.string), lower_case).values
            distinct, _, frequencies = (values.numpy().tolist() for values in tf.unique_with_counts(words))
            counts.update(dict(zip(map(bytes.decode, distinct), frequencies, strict=True)))
            progress.advance(1, sum(frequencies))
    if not counts:
        raise InputError(f"{', '.join(patterns)}: it holds no words")
    notes = "".join(f"; skipped {count:,} {what}" for what, count in skipped.items())
    log.info("Corpus: %s words, %s distinct%s", f"{counts.total():,}", f"{len(counts):,}", notes)
    return counts


def _runs_of_passages(documents: Iterator[Document]) -> Iterator[list[str]]:
    passages: list[str] = []
    size = 0
    for document in documents:
        passages += document.passages
        size += sum(map(len, document.passages))
        if size >= _CHARACTERS_AT_ONCE:
            yield passages
            passages, size = [], 0
    yield passages
