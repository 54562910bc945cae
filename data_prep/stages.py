"""The steps from a part's files to its shards. Each is a plain function, and runs in any process."""

import functools
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from charbert_tf.io.writing import replacing
from charbert_tf.pretraining.masking import draw_masks
from charbert_tf.pretraining.records import COMPRESSION, Records, serialize
from charbert_tf.settings.data import PrepareSettings
from charbert_tf.text.characters import MAX_WORD_BYTES
from charbert_tf.text.tokenizer import (
    SpecialTokens,
    WordPieceTokenizer,
    WordTokenizer,
    make_tokenizer,
)
from charbert_tf.text.vocabulary import Vocabulary
from data_prep.chunks import Chunk, deal
from data_prep.corpus import read_documents, regrouped
from data_prep.pairs import Cut, Cutter
from data_prep.parts import Part
from data_prep.tokenized import TokenizedText
from data_prep.work import Work, write_receipt

_tokenizer = functools.lru_cache(maxsize=1)(make_tokenizer)
_vocabulary = functools.lru_cache(maxsize=1)(Vocabulary)


def read_part(part: Part, work: Work) -> Iterator[tuple[Chunk, Path]]:
    """The chunks that are not tokenised yet, each with the receipt that it lacks."""
    settings, folder = work.settings, work.of_part(part)
    skipped: Counter[str] = Counter()
    documents = read_documents(part.paths, settings, skipped, part.first_document)
    if settings.document_sentences:
        documents = regrouped(documents, settings.document_sentences, settings.language, part.first_document)
    names = []
    for chunk in deal(documents, settings):
        # With where it ends, in case an earlier try skipped a file that it could not read then.
        names.append(f"{chunk.name}-{chunk.documents[-1].number}-{chunk.characters}")
        if not (receipt := folder / f"{names[-1]}.json").exists():
            yield chunk, receipt
    write_receipt(work.part_receipt(part), {"chunks": names, "skipped": skipped})


def tokenize(piece: tuple[Chunk, Path], work: Work) -> int:
    """Saves the chunk's tokens, and counts each distinct one."""
    (chunk, receipt), settings = piece, work.settings
    by_document = [document.sentences(settings.language) for document in chunk.documents]
    texts = tf.constant([sentence for document in by_document for sentence in document], tf.string)
    tokens = _tokenizer(settings.do_lower_case, work.wordpieces)(texts)
    distinct, index, frequencies = (values.numpy() for values in tf.unique_with_counts(tokens.values))

    sentence_bounds = tokens.row_splits.numpy()
    document_bounds = sentence_bounds[np.cumsum([0, *map(len, by_document)])]
    has_words = np.diff(document_bounds) > 0
    numbers = np.array([document.number for document in chunk.documents])[has_words]
    # Taking the unique bounds drops the sentences and documents that have no words.
    text = TokenizedText(
        distinct.tolist(), index, np.unique(sentence_bounds), np.unique(document_bounds), numbers
    )
    text.save(receipt.with_suffix(".npz"))

    sentences_of_document = np.diff(np.searchsorted(text.sentence_bounds, text.document_bounds))
    counts = {
        "sentences": len(text.sentence_bounds) - 1,
        "words": len(index),
        "words_in_lone_sentences": int(np.diff(text.document_bounds)[sentences_of_document == 1].sum()),
        "words_cut": int(frequencies[[len(word) > MAX_WORD_BYTES for word in distinct]].sum()),
        "sentences without words": len(sentence_bounds) - len(text.sentence_bounds),
        "documents without words": int((~has_words).sum()),
    }
    first, last = numbers[[0, -1]].tolist() if len(numbers) else (-1, -1)
    summary = {"first_document": first, "last_document": last, "documents": len(np.unique(numbers))}
    words = dict(zip(map(bytes.decode, text.distinct), frequencies.tolist(), strict=True))
    write_receipt(receipt, {**summary, "held_out": chunk.held_out, "counts": counts, "words": words})
    return len(index)


@dataclass(frozen=True)
class ShardPlan:
    path: Path
    receipt: Path
    held_out: bool
    chunk: Path
    partner: Path | None  # lends random second parts to a chunk of one document


def write_shard(plan: ShardPlan, settings: PrepareSettings, entries: tuple[str, ...]) -> int:
    seed = zlib.crc32(f"{settings.random_seed} {plan.path.name}".encode())
    text = TokenizedText.load(plan.chunk)
    own_documents = range(len(text.document_numbers))
    if plan.partner:
        text = text.followed_by(TokenizedText.load(plan.partner))
    cutter = Cutter(text, settings, seed)
    cuts = [cut for document in own_documents for cut in cutter.cut(document)]
    # Shuffled, so that the first records of a held-out shard stand for all of it.
    cuts = [cuts[index] for index in np.random.RandomState(seed).permutation(len(cuts))]

    vocabulary = _vocabulary(entries)
    special = (WordPieceTokenizer if settings.vocab_file else WordTokenizer).special
    tokens, segment_ids = _assemble(cuts, text, special)
    masks = draw_masks(
        tokens,
        vocabulary,
        special,
        settings.masking(settings.max_seq_length),
        tf.constant([seed, 0], tf.int64),
    )
    labels = [int(cut.is_random) for cut in cuts if cut.second]
    ragged_labels = tf.RaggedTensor.from_row_lengths(
        np.array(labels, np.int64), [int(bool(cut.second)) for cut in cuts]
    )
    records = Records(tokens, segment_ids, masks, ragged_labels)
    with replacing(plan.path) as scratch, tf.io.TFRecordWriter(str(scratch), COMPRESSION) as writer:
        for record in serialize(records, vocabulary if settings.vocab_file else None):
            writer.write(record)
    counts = Counter(
        examples=len(cuts),
        stored_words=int(tf.size(tokens.values)),
        masked_words=int(tf.size(masks.ids.values)),
        pairs=len(labels),
        random_pairs=sum(labels),
        bytes=plan.path.stat().st_size,
    )
    write_receipt(plan.receipt, counts)
    return counts["stored_words"]


def _assemble(
    cuts: list[Cut], text: TokenizedText, special: SpecialTokens
) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
    """The tokens and segment ids of each example."""
    cls, sep = [len(text.distinct)], [len(text.distinct) + 1]
    indices: list[np.ndarray | list[int]] = []
    lengths = []  # [examples, 2]
    for first, second, _ in cuts:
        indices += [cls, text.tokens[first.start : first.stop], sep]
        if second:
            indices += [text.tokens[second.start : second.stop], sep]
        lengths.append((len(first) + 2, len(second) + 1 if second else 0))
    values = tf.gather(
        tf.constant([*text.distinct, special.cls.encode(), special.sep.encode()]), np.concatenate(indices)
    )
    tokens = tf.RaggedTensor.from_row_lengths(values, np.sum(lengths, axis=1))
    return tokens, tokens.with_values(np.repeat([0, 1] * len(cuts), np.ravel(lengths)))
