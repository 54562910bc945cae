"""The chemical-protein task: the BioCreative VI files, or BLUE's tables."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.datasets.assembling import Part, Placed
from charbert_tf.datasets.chemprot_files import CORPUS_FILE, read_abstracts
from charbert_tf.datasets.chemprot_pairs import pair_examples
from charbert_tf.datasets.examples import Splits
from charbert_tf.datasets.relation_schemes import CHEMPROT
from charbert_tf.datasets.relation_tables import read_relation_table, relation_splits
from charbert_tf.datasets.split_files import data_path, flagged_files, required_files, split_of_path
from charbert_tf.errors import InputError
from charbert_tf.files.archives import is_archive
from charbert_tf.files.members import Member, members_of
from charbert_tf.settings.data import DataSettings

logger = logging.getLogger(__name__)

_Missed = list[tuple[str, str]]  # the PMID and the label of each


def read(settings: DataSettings, labels: Sequence[str] | None = None) -> Splits:
    root = data_path(settings)
    corpus = _by_split(members_of(root, CORPUS_FILE.fullmatch)) if root else {}
    files = flagged_files(settings) if corpus else required_files(settings)
    parts: dict[str, Part] = {}
    for split, path in files.items():
        if path.is_dir() or is_archive(path) or CORPUS_FILE.fullmatch(path.name):
            members = _flagged_members(path, split)
            taken = {member.path.resolve() for member in members}
            # What a flag gives to one split is not also the split that its name says.
            corpus = {
                other: theirs
                for other, theirs in corpus.items()
                if other in files or taken.isdisjoint(member.path.resolve() for member in theirs)
            }
            corpus[split] = members
        else:
            corpus.pop(split, None)
            parts[split] = read_relation_table(CHEMPROT, path, settings, split)
    missed: dict[str, _Missed] = {}
    for split, members in corpus.items():
        parts[split], missed[split] = _read_corpus(members, split)
    splits = relation_splits(CHEMPROT, parts, labels)
    if "train" in missed and "dev" not in parts:
        held_out = {example.id.rsplit(".", 2)[0] for example in splits.dev}
        missed["dev"] = [entry for entry in missed["train"] if entry[0] in held_out]
        missed["train"] = [entry for entry in missed["train"] if entry[0] not in held_out]
    return replace(splits, missed={split: [label for _, label in found] for split, found in missed.items()})


def _by_split(members: Sequence[Member]) -> dict[str, list[Member]]:
    found: dict[str | None, list[Member]] = {}
    for member in members:
        found.setdefault(split_of_path(member.inner), []).append(member)
    if list(found) == [None]:
        return {"train": found[None]}
    if unnamed := found.get(None):
        logger.info("Files whose names say no split left out: %d, first %s.", len(unnamed), unnamed[0].path)
    return {split: theirs for split, theirs in found.items() if split}


def _flagged_members(path: Path, split: str) -> list[Member]:
    if path.is_dir() or is_archive(path):
        groups = _by_split(members_of(path, CORPUS_FILE.fullmatch))
        members = next(iter(groups.values())) if len(groups) == 1 else groups.get(split)
    else:  # one of a split's files stands for them all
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


def _read_corpus(members: Sequence[Member], split: str) -> tuple[Part, _Missed]:
    abstracts, is_labelled = read_abstracts(members, split)
    rows: list[Placed] = []
    missed: _Missed = []
    for pmid, abstract in abstracts.items():
        examples, labels = pair_examples(pmid, abstract, is_labelled)
        rows += [Placed(example, abstract.place) for example in examples]
        missed += [(pmid, label) for label in labels]
    name = str(members[0].path.parent)
    if missed:
        logger.info(
            "%s: gold relations across sentences, or a pair's second, to be scored as misses: %d.",
            name,
            len(missed),
        )
    return Part(name, rows), missed
