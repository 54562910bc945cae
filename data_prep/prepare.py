"""Corpus files -> a folder of TFRecords: tokenise and count, choose the vocabulary, write the shards."""

import dataclasses
import functools
import hashlib
import logging
import os
import tempfile
from collections import Counter
from pathlib import Path

from charbert_tf.errors import InputError
from charbert_tf.files.writing import write_json
from charbert_tf.inputs.manifest import (
    FREQUENCIES_FILE,
    MANIFEST_FILE,
    VOCABULARY_FILE,
    Manifest,
    open_prepared,
)
from charbert_tf.progress import Progress
from charbert_tf.settings.base import differences
from charbert_tf.settings.prepare import PrepareSettings
from charbert_tf.text.special import CLS, MASK, SEP, UNK
from charbert_tf.text.vocabulary_file import read_vocabulary, vocabulary_hash, write_vocabulary
from data_prep import stages
from data_prep.chunks import deal
from data_prep.corpus import find_files, read_documents
from data_prep.stages import ShardPlan, TokenizedChunk
from data_prep.vocabulary import commonest, entropy
from data_prep.workers import Workers

log = logging.getLogger(__name__)

_MOST_IN_LONE_SENTENCES = 0.9


def prepare(settings: PrepareSettings) -> Manifest:
    folder = Path(settings.output_dir)
    paths = find_files(settings.input_file)
    given = _given_vocabulary(settings)
    resolved = settings.deciding() | dataclasses.asdict(settings.masking(settings.max_seq_length))
    inputs = {str(path): _sha256(path) for path in paths}
    if (folder / MANIFEST_FILE).exists():
        return _already_prepared(folder, resolved, inputs, given)

    folder.mkdir(parents=True, exist_ok=True)
    skipped: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory(prefix=".tokens-", dir=folder) as scratch,
        Workers(settings.num_workers or _cores()) as workers,
    ):
        chunks, frequencies = _tokenize(paths, Path(scratch), settings, given, workers, skipped)
        _check_corpus(chunks, settings)
        vocabulary = given or commonest(frequencies, settings.mlm_vocab_size)
        target_frequencies = [frequencies[word.encode()] for word in vocabulary]
        if not any(target_frequencies):
            raise InputError(
                f"{_corpus(settings)}: none of its words is in the vocabulary, so none can be masked"
            )
        plans = _plan_shards(chunks, folder, settings.dupe_factor)
        write = functools.partial(stages.write_shard, settings=settings, entries=vocabulary)
        written = []
        with Progress("Writing shards", len(plans)) as progress:
            for counts in workers.map(write, plans):
                written.append(counts)
                progress.advance(1, counts["stored_words"])

    totals: Counter[str] = Counter()
    for counts in (*(chunk.counts for chunk in chunks), *written):
        totals.update(counts)
    shards: dict[bool, dict[str, int]] = {False: {}, True: {}}
    for plan, counts in zip(plans, written, strict=True):
        shards[plan.chunk.held_out][plan.path.name] = counts["examples"]
    figures = {
        "documents": len(_documents(chunks)),
        "held_out_documents": len(_documents([chunk for chunk in chunks if chunk.held_out])),
        **totals,
        "distinct_words": len(frequencies),
        "vocabulary_size": len(vocabulary),
        "vocabulary_coverage": sum(target_frequencies) / frequencies.total(),
        "unigram_entropy": entropy(target_frequencies),
        "skipped": dict(skipped),
    }
    write_vocabulary(folder / VOCABULARY_FILE, vocabulary)
    write_json(folder / FREQUENCIES_FILE, target_frequencies)
    manifest = Manifest(
        resolved,
        inputs,
        figures,
        bool(settings.vocab_file),
        vocabulary_hash(vocabulary),
        shards[False],
        shards[True],
    )
    manifest.write(folder)
    return manifest


def _tokenize(
    paths: list[Path],
    scratch: Path,
    settings: PrepareSettings,
    given: tuple[str, ...] | None,
    workers: Workers,
    skipped: Counter[str],
) -> tuple[list[TokenizedChunk], Counter[bytes]]:
    """The chunks that have words, and how often each word stands in the training text."""
    documents = read_documents(
        paths,
        input_format=settings.input_format,
        text_field=settings.text_field,
        document_sentences=settings.document_sentences,
        skipped=skipped,
        language=settings.language,
    )
    wordpieces = given if settings.vocab_file else None
    tokenize = functools.partial(stages.tokenize, scratch=scratch, settings=settings, wordpieces=wordpieces)
    chunks = []
    frequencies: Counter[bytes] = Counter()
    with Progress("Tokenising chunks", None) as progress:
        for chunk, chunk_frequencies in workers.map(tokenize, deal(documents, settings)):
            if wordless := chunk.counts.pop("sentences_without_words"):
                skipped["sentences without words"] += wordless
            if chunk.document_numbers:
                chunks.append(chunk)
            if not chunk.held_out:
                frequencies.update(chunk_frequencies)
            progress.advance(1, chunk.counts["words"])
    return chunks, frequencies


def _check_corpus(chunks: list[TokenizedChunk], settings: PrepareSettings) -> None:
    training = [chunk for chunk in chunks if not chunk.held_out]
    if not training:
        cause = "all of it was held out; pass --held_out_fraction=0" if chunks else "it holds no words"
        raise InputError(f"{_corpus(settings)}: {cause}")
    if not settings.next_sentence:
        return
    words = sum(chunk.counts["words"] for chunk in training)
    lone = sum(chunk.counts["words_in_lone_sentences"] for chunk in training) / words
    if len(_documents(training)) == 1:
        cause = "it is one document, so no sentence can come from another"
    elif lone > _MOST_IN_LONE_SENTENCES:
        cause = f"{lone:.0%} of it is in documents of one sentence, which have no next sentence"
    else:
        return
    raise InputError(
        f"{_corpus(settings)}: {cause}. If the sentences are in reading order, --document_sentences=N makes "
        "a document of every N; otherwise --nonext_sentence turns the next-sentence objective off"
    )


def _plan_shards(chunks: list[TokenizedChunk], folder: Path, dupe_factor: int) -> list[ShardPlan]:
    plans = []
    for chunk in chunks:
        partner = None
        if len(chunk.document_numbers) == 1:
            same_side = (other for other in chunks if other.held_out == chunk.held_out)
            partner = next((o for o in same_side if o.document_numbers != chunk.document_numbers), None)
        for copy in range(1 if chunk.held_out else dupe_factor):
            plans.append(ShardPlan(folder / f"{chunk.path.stem}-{copy}.tfrecord.gz", chunk, partner))
    return plans


def _given_vocabulary(settings: PrepareSettings) -> tuple[str, ...] | None:
    path = settings.vocab_file or settings.mlm_vocab_file
    if not path:
        return None
    vocabulary = read_vocabulary(Path(path))
    if settings.vocab_file and (
        lacking := [token for token in (CLS, SEP, MASK, UNK) if token not in vocabulary]
    ):
        raise InputError(f"{path}: not a BERT's wordpiece vocabulary: it lacks {', '.join(lacking)}")
    return vocabulary


def _already_prepared(
    folder: Path, resolved: dict[str, object], inputs: dict[str, str], given: tuple[str, ...] | None
) -> Manifest:
    prepared = open_prepared(folder)
    changes = differences(prepared.manifest.settings, resolved)
    if list(prepared.manifest.inputs.values()) != list(inputs.values()):
        changes.append("the corpus is another")
    if given and given != prepared.vocabulary:
        changes.append("the vocabulary is another")
    if changes:
        raise InputError(f"{folder} holds other records ({'; '.join(changes)}); choose a new --output_dir")
    log.info("%s holds these records already.", folder)
    return prepared.manifest


def _documents(chunks: list[TokenizedChunk]) -> set[int]:
    return {number for chunk in chunks for number in chunk.document_numbers}


def _corpus(settings: PrepareSettings) -> str:
    return ", ".join(settings.input_file)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
