"""Counts the words of a corpus without preparing it."""

import itertools
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

import tensorflow as tf

from charbert_tf.errors import InputError
from charbert_tf.progress import Progress
from charbert_tf.settings.data import CorpusSettings
from charbert_tf.text.tokenizer import WordTokenizer
from data_prep.corpus import Document, read_documents
from data_prep.corpus_files import find_files
from data_prep.word_counts import WordCounts

log = logging.getLogger(__name__)

_CHARACTERS_AT_ONCE = 1_000_000
_MOST_WORDS = 2_000_000


def count_words(patterns: Sequence[str], settings: CorpusSettings, lower_case: bool) -> Counter[str]:
    """Of a corpus with millions of distinct words, only the commonest."""
    skipped: Counter[str] = Counter()
    with closing(WordCounts()) as counts, Progress("Counting words", None) as progress:
        for passages in _runs_of_passages(read_documents(find_files(patterns), settings, skipped)):
            words = WordTokenizer(lower_case)(tf.constant(passages, tf.string)).values
            distinct, _, frequencies = (values.numpy().tolist() for values in tf.unique_with_counts(words))
            counts.update(dict(zip(map(bytes.decode, distinct), frequencies, strict=True)))
            progress.advance(1, sum(frequencies))
        if not counts.total:
            raise InputError(f"{', '.join(patterns)}: it holds no words")
        notes = "".join(f"; skipped {count:,} {what}" for what, count in skipped.items())
        if (num_distinct := counts.distinct()) > _MOST_WORDS:
            notes += f"; only the {_MOST_WORDS:,} commonest words are used"
        log.info("Corpus: %s words, %s distinct%s", f"{counts.total:,}", f"{num_distinct:,}", notes)
        return Counter(dict(itertools.islice(counts.commonest_first(), _MOST_WORDS)))


def _runs_of_passages(documents: Iterator[Document]) -> Iterator[list[str]]:
    passages: list[str] = []
    size = 0
    for document in documents:
        passages += document.plain_passages()
        size += sum(map(len, document.passages))
        if size >= _CHARACTERS_AT_ONCE:
            yield passages
            passages, size = [], 0
    yield passages
