"""Corpus files -> a folder of TFRecords: tokenise and count, choose the vocabulary, write the shards."""

import dataclasses
import itertools
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.paths import GfilePath, as_path, remove_tree
from charbert_tf.io.writing import locked, mend, write_json
from charbert_tf.pretraining.records import (
    FREQUENCIES_FILE,
    MANIFEST_FILE,
    VOCABULARY_FILE,
    Manifest,
    open_prepared,
)
from charbert_tf.settings.base import differences
from charbert_tf.settings.data import PrepareSettings
from charbert_tf.text.tokenizer import WordPieceTokenizer
from charbert_tf.text.vocabulary import read_vocabulary, vocabulary_hash, write_vocabulary
from data_prep import stages
from data_prep.corpus_files import find_files
from data_prep.parts import Part, into_parts
from data_prep.stages import ShardPlan
from data_prep.vocabulary import commonest, entropy
from data_prep.word_counts import WordCounts
from data_prep.work import WORK_FOLDER, TokenizedChunk, Work, read_receipt
from data_prep.workers import Stage, Workers

log = logging.getLogger(__name__)

_MOST_IN_LONE_SENTENCES = 0.9


def prepare(settings: PrepareSettings) -> Manifest:
    folder, given = as_path(settings.output_dir), _given_vocabulary(settings)
    parts = into_parts(find_files(settings.input_file))
    resolved = settings.deciding() | dataclasses.asdict(settings.masking(settings.max_seq_length))
    inputs = {part.title: part.sha256 for part in parts}
    if (folder / MANIFEST_FILE).exists():
        return _already_prepared(folder, resolved, inputs, given)

    work = Work(folder, settings, given if settings.vocab_file else None)
    is_local = not isinstance(folder, GfilePath)
    with closing(_workers(settings, folder)) as workers, locked(folder) if is_local else nullcontext():
        if is_local:
            mend(folder)
        if (folder / WORK_FOLDER).exists():
            log.info("Going on from what is finished in %s.", folder / WORK_FOLDER)
        waiting = [part for part in parts if not work.is_tokenized(part)]
        split, tokenize = partial(stages.read_part, work=work), partial(stages.tokenize, work=work)
        workers.run(Stage("Tokenising chunks", waiting, split, tokenize))

        with closing(WordCounts()) as words:
            chunks, skipped = _gather(parts, work, words)
            _check_corpus(chunks, settings)
            vocabulary = given or commonest(words, settings.mlm_vocab_size)
            frequencies, distinct = words.of(vocabulary), words.distinct()
        if not any(frequencies):
            raise InputError(
                f"{_corpus(settings)}: none of its words is in the vocabulary, so none can be masked"
            )

        sha256 = vocabulary_hash(vocabulary)
        plans = _plan_shards(chunks, work, work.shard_receipts(parts, sha256))
        shards, totals = _write_shards(plans, workers.run, settings, vocabulary)
        figures = {
            "documents": _count_documents(chunks),
            "held_out_documents": _count_documents([chunk for chunk in chunks if chunk.held_out]),
            **{name: sum(chunk.counts[name] for chunk in chunks) for name in chunks[0].counts},
            **totals,
            "distinct_words": distinct,
            "vocabulary_size": len(vocabulary),
            "vocabulary_coverage": sum(frequencies) / words.total,
            "unigram_entropy": entropy(frequencies),
            "skipped": dict(skipped),
        }
        write_vocabulary(folder / VOCABULARY_FILE, vocabulary)
        write_json(folder / FREQUENCIES_FILE, frequencies)
        manifest = Manifest(
            resolved, inputs, figures, bool(settings.vocab_file), sha256, shards[False], shards[True]
        )
        manifest.write(folder)
        remove_tree(folder / WORK_FOLDER)
    return manifest


def _workers(settings: PrepareSettings, folder: Path) -> Any:
    if not settings.beam_options:
        return Workers(settings.num_workers)
    from data_prep.beam import BeamWorkers  # an extra

    return BeamWorkers(settings.beam_options, folder / WORK_FOLDER)


def _gather(parts: list[Part], work: Work, words: WordCounts) -> tuple[list[TokenizedChunk], Counter[str]]:
    """The chunks that have words, and what was skipped. The training text's words go into `words`."""
    chunks = []
    skipped: Counter[str] = Counter()
    for part in parts:
        skipped.update(read_receipt(work.part_receipt(part))["skipped"])
        for chunk, frequencies in work.chunks(part):
            for what in ("sentences without words", "documents without words"):
                skipped[what] += chunk.counts.pop(what)
            if chunk.documents:
                chunks.append(chunk)
            if not chunk.held_out:
                words.update(frequencies)
    return chunks, +skipped


def _check_corpus(chunks: list[TokenizedChunk], settings: PrepareSettings) -> None:
    training = [chunk for chunk in chunks if not chunk.held_out]
    if not training:
        cause = "all of it was held out; pass --held_out_fraction=0" if chunks else "it holds no words"
        raise InputError(f"{_corpus(settings)}: {cause}")
    if not settings.next_sentence:
        return
    words = sum(chunk.counts["words"] for chunk in training)
    lone = sum(chunk.counts["words_in_lone_sentences"] for chunk in training) / words
    if _count_documents(training) == 1:
        cause = "it is one document, so no sentence can come from another"
    elif lone > _MOST_IN_LONE_SENTENCES:
        cause = f"{lone:.0%} of it is in documents of one sentence, which have no next sentence"
    else:
        return
    raise InputError(
        f"{_corpus(settings)}: {cause}. If the sentences are in reading order, --document_sentences=N makes "
        "a document of every N; otherwise --nonext_sentence turns the next-sentence objective off"
    )


def _plan_shards(chunks: list[TokenizedChunk], work: Work, receipts: Path) -> list[ShardPlan]:
    plans = []
    for split, held_out in (("train", False), ("held_out", True)):
        side = [chunk for chunk in chunks if chunk.held_out == held_out]
        for number, chunk in enumerate(side):
            others = (o for o in side if o.documents > 1 or o.first_document != chunk.first_document)
            partner = next((other.path for other in others), None) if chunk.documents == 1 else None
            for copy in range(1 if held_out else work.settings.dupe_factor):
                name = f"{split}-{number:05d}-{copy}.tfrecord.gz"
                plans.append(
                    ShardPlan(work.folder / name, receipts / f"{name}.json", held_out, chunk.path, partner)
                )
    return plans


def _write_shards(
    plans: list[ShardPlan],
    run: Callable[[Stage], None],
    settings: PrepareSettings,
    vocabulary: tuple[str, ...],
) -> tuple[dict[bool, dict[str, int]], Counter[str]]:
    """How many records each shard holds, by whether it is held out, and the totals of all."""
    waiting = [plan for plan in plans if not (plan.receipt.exists() and plan.path.exists())]
    run(
        Stage(
            "Writing shards",
            waiting,
            None,
            partial(stages.write_shard, settings=settings, entries=vocabulary),
        )
    )
    shards: dict[bool, dict[str, int]] = {False: {}, True: {}}
    totals: Counter[str] = Counter()
    for plan in plans:
        totals.update(counts := read_receipt(plan.receipt))
        shards[plan.held_out][plan.path.name] = counts["examples"]
    return shards, totals


def _given_vocabulary(settings: PrepareSettings) -> tuple[str, ...] | None:
    path = settings.vocab_file or settings.mlm_vocab_file
    if not path:
        return None
    vocabulary = read_vocabulary(as_path(path))
    special = WordPieceTokenizer.special
    if settings.vocab_file and (
        lacking := [token for token in (*special.never_split, special.unk) if token not in vocabulary]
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
    remove_tree(folder / WORK_FOLDER)  # if a run was killed at its very end
    log.info("%s holds these records already.", folder)
    return prepared.manifest


def _count_documents(chunks: list[TokenizedChunk]) -> int:
    neighbours = itertools.pairwise(sorted(chunks, key=lambda chunk: chunk.held_out))
    counted_twice = sum(one.last_document == other.first_document for one, other in neighbours)
    return sum(chunk.documents for chunk in chunks) - counted_twice


def _corpus(settings: PrepareSettings) -> str:
    return ", ".join(settings.input_file)
