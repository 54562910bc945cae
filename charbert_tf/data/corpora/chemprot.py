"""Chemical-protein relations: the BioCreative VI files, or BLUE's tables."""

import itertools
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.data import pair_corpora
from charbert_tf.data.document_splits import relation_documents
from charbert_tf.data.documents import Document, DocumentSet, Relation
from charbert_tf.data.examples import Splits
from charbert_tf.data.formats import row_suffixes
from charbert_tf.data.formats.chemprot_tsv import (
    CORPUS_FILE,
    NEGATIVE_LABEL,
    Abstract,
    is_chemical,
    read_abstracts,
)
from charbert_tf.data.relations import RelationScheme, read_relation_table
from charbert_tf.data.requests import Request
from charbert_tf.data.split_files import DataFiles, data_path, flagged_files, required_files, split_of_path
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member, is_archive, members_of
from charbert_tf.text.sentences import sentence_ends, spans_between

log = logging.getLogger(__name__)

_CORPUS_TO_PASS = "pass --data_dir with BioCreative's abstracts, entities and gold_standard files"


def _chemical_gene_pairs(request: Request) -> Iterable[tuple[int, int]]:
    kinds = [
        is_chemical(entity.type, f"{request.place}, entity {number}")
        for number, entity in enumerate(request.entities or (), 1)
    ]
    chemicals = [index for index, chemical in enumerate(kinds) if chemical]
    genes = [index for index, chemical in enumerate(kinds) if not chemical]
    return itertools.product(chemicals, genes)


# BLUE chooses a marker by the mention's position, not its type. We do too, so one model reads both forms.
RELATIONS = RelationScheme(
    labels=("CPR:3", "CPR:4", "CPR:5", "CPR:6", "CPR:9", NEGATIVE_LABEL),
    markers=("@CHEMICAL$", "@GENE$", "@CHEM-GENE$"),
    pair_id=re.compile(r"(.+)\.T\d+\.T\d+"),
    entity_pairs=_chemical_gene_pairs,
    entity_types={"chemical": re.compile("chem|drug", re.I), "gene": re.compile("gene|prot", re.I)},
    type_pair=("chemical", "gene"),
    keep_entity_names=True,
    misses_relations=True,
)


def read(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    members, paths = _find_files(files)
    tables = {
        split: read_relation_table(RELATIONS, path, files.columns, split) for split, path in paths.items()
    }
    return pair_corpora.pair_splits(RELATIONS, _read_corpus(members), tables, labels)


def read_sentences(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    """An example for each sentence that has a chemical and a gene, with its entities and all such pairs."""
    return pair_corpora.sentence_splits(RELATIONS, _required_corpus(files), labels)


def read_documents(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    """An example for each abstract, with its entities and all its gold relations."""
    return relation_documents(_required_corpus(files), RELATIONS.labels, labels)


def read_corpus(root: Path, flag: str | None = None) -> dict[str, DocumentSet]:
    """The abstracts, for other tasks. `flag` is the split whose flag named `root`.

    They have no sentences: those of the pairs were chosen to keep the gold entities whole.
    """
    if flag or not (root.is_dir() or is_archive(root)):
        members = {flag or "train": _flagged_members(root, flag or "train")}
    else:
        members = _by_split(members_of(root, CORPUS_FILE.fullmatch))
    return {
        split: replace(found, documents=[replace(document, sentences=None) for document in found.documents])
        for split, found in _read_corpus(members).items()
    }


def _required_corpus(files: DataFiles) -> dict[str, DocumentSet]:
    members, tables = _find_files(files)
    if tables:
        raise pair_corpora.masked_table(next(iter(tables.values())), _CORPUS_TO_PASS)
    return _read_corpus(members)


def _find_files(files: DataFiles) -> tuple[dict[str, list[Member]], dict[str, Path]]:
    """By split, BioCreative's files and BLUE's tables. No split has both."""
    root = data_path(files)
    corpus = _by_split(members_of(root, CORPUS_FILE.fullmatch)) if root else {}
    paths = flagged_files(files) if corpus else required_files(files, suffixes=row_suffixes())
    tables = {}
    for split, path in paths.items():
        if path.is_dir() or is_archive(path) or CORPUS_FILE.fullmatch(path.name):
            members = _flagged_members(path, split)
            taken = {member.path.resolve() for member in members}
            # Files that a flag assigns to one split are not also used for the split in their name.
            corpus = {
                other: theirs
                for other, theirs in corpus.items()
                if other in paths or taken.isdisjoint(member.path.resolve() for member in theirs)
            }
            corpus[split] = members
        else:
            corpus.pop(split, None)
            tables[split] = path
    return corpus, tables


def _by_split(members: Sequence[Member]) -> dict[str, list[Member]]:
    found: dict[str | None, list[Member]] = {}
    for member in members:
        found.setdefault(split_of_path(member.inner), []).append(member)
    if list(found) == [None]:
        return {"train": found[None]}
    if unnamed := found.get(None):
        log.info("Files with no split in their name left out: %d, first %s.", len(unnamed), unnamed[0].path)
    return {split: theirs for split, theirs in found.items() if split}


def _flagged_members(path: Path, split: str) -> list[Member]:
    if path.is_dir() or is_archive(path):
        groups = _by_split(members_of(path, CORPUS_FILE.fullmatch))
        members = next(iter(groups.values())) if len(groups) == 1 else groups.get(split)
    else:  # the flag names one of the split's files, and the others are beside it
        beside = (other for other in sorted(path.parent.iterdir()) if CORPUS_FILE.fullmatch(other.name))
        prefix = _name_before_kind(path)
        members = [Member(other, Path(other.name)) for other in beside if _name_before_kind(other) == prefix]
    if not members:
        raise InputError(
            f"{path}: found no abstracts and entities of a {split} set here; check --{split}_file"
        )
    return members


def _name_before_kind(path: Path) -> str:
    return path.name.partition(CORPUS_FILE.sub(r"\1", path.name))[0]


def _read_corpus(members: dict[str, list[Member]]) -> dict[str, DocumentSet]:
    corpus = {}
    for split, files in members.items():
        abstracts, is_labelled = read_abstracts(files, split, RELATIONS.find_label)
        documents = [_document(pmid, abstract, is_labelled) for pmid, abstract in abstracts.items()]
        corpus[split] = DocumentSet(str(files[0].path.parent), documents)
    return corpus


def _document(pmid: str, abstract: Abstract, is_labelled: bool) -> Document:
    """Its relations are the candidate pairs, and then, with no id, the gold relations that no pair has."""
    text, title_end = abstract.text, len(abstract.title)
    ids, entities = list(abstract.mentions), tuple(abstract.mentions.values())
    cuts = [title_end, *(title_end + end for end in sentence_ends(text[title_end:], "en"))]
    sentences = spans_between(text, cuts, keep_whole=[(entity.start, entity.end) for entity in entities])
    passages = (0, title_end), (title_end + 1, len(text))
    document = Document(pmid, text, entities, (), abstract.place, passages, tuple(sentences))

    unused = {pair: sorted(labels) for pair, labels in abstract.relations.items()}
    relations = []
    for inside in pair_corpora.entities_by_sentence(document):
        chemicals = [at for at in inside if entities[at].type == "CHEMICAL"]
        genes = [at for at in inside if entities[at].type != "CHEMICAL"]
        for chemical, gene in itertools.product(chemicals, genes):
            labels = unused.get((ids[chemical], ids[gene]))
            label = labels.pop(0) if labels else NEGATIVE_LABEL
            pair_id = f"{pmid}.{ids[chemical]}.{ids[gene]}"
            relations.append(Relation(chemical, gene, label if is_labelled else None, pair_id))
    index_of = {id_: at for at, id_ in enumerate(ids)}
    for (head, tail), labels in unused.items():
        relations += [Relation(index_of[head], index_of[tail], label) for label in labels]
    return replace(document, relations=tuple(relations))
