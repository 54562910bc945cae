"""Finds the documents of the DDIExtraction 2013 corpus in an archive or folders, by split."""

import logging
import re
from pathlib import Path

from charbert_tf.datasets.assembling import Part, Placed
from charbert_tf.datasets.ddi_xml import read_pairs
from charbert_tf.datasets.examples import Example
from charbert_tf.errors import InputError
from charbert_tf.files.members import Member, files_on_disk, members_of

logger = logging.getLogger(__name__)

_DOCUMENT_FILE = re.compile(r".+\.xml(\.gz|\.bz2|\.xz)?", re.IGNORECASE)
_OTHER_TASK = "test for drugner task"  # has <pair> elements too, which are not part of the relation test set
_SPLIT_OF_FOLDER = {"train": "train", "dev": "dev", "test": "test", "test for ddi extraction task": "test"}


def read_corpus(root: Path) -> dict[str, Part]:
    """By split; empty if there is no corpus. A folder may be above the corpus's top folder, or inside it."""
    is_document = _DOCUMENT_FILE.fullmatch
    unpacked = [member for member in files_on_disk(root) if is_document(member.path.name)]
    return _read_documents(root, unpacked) or _read_documents(root, members_of(root, is_document))


def _read_documents(root: Path, members: list[Member]) -> dict[str, Part]:
    examples: dict[str, list[Example]] = {"train": [], "dev": [], "test": []}
    file_of_pair: dict[str, str] = {}
    splits_found = set()
    strays = []
    other_task = 0
    # `Train/DrugBank` given as the root: the split's folder is the root's parent.
    root_folders = root.resolve().parts[-2:] if root.is_dir() else ()
    for member in sorted(members, key=lambda member: member.inner.parts):
        file, name = member.inner, str(member.path)
        split = _split_of(file.parts[:-1]) or (_split_of(root_folders) if len(file.parts) <= 3 else None)
        if split is None:
            strays.append(file)
        other_task += split == _OTHER_TASK
        if split is None or split == _OTHER_TASK:
            continue
        splits_found.add(split)
        for example in read_pairs(member.lines(), name, needs_labels=split != "test"):
            if example.id in file_of_pair:
                raise InputError(
                    f"{name}: pair {example.id} is also in {file_of_pair[example.id]}; "
                    "give a folder that holds one copy of the corpus"
                )
            file_of_pair[example.id] = name
            examples[split].append(example)

    if not splits_found:
        return {}
    if strays:
        logger.warning(
            "%s: XML files outside Train and Test left out: %d, first %s.", root, len(strays), strays[0]
        )
    if other_task:
        logger.info("%s: documents of the DrugNER task left out: %d.", root, other_task)
    for split in sorted(splits_found):
        if not examples[split]:
            raise InputError(f"{root}: the {split} documents have no <pair>; give the DDI extraction corpus")
    if len({example.label is None for example in examples["test"]}) > 1:
        bare = next(example.id for example in examples["test"] if example.label is None)
        raise InputError(
            f"{file_of_pair[bare]}: pair {bare} has no ddi attribute; label all test pairs or none"
        )
    return {
        split: Part(str(root), [Placed(example, f"{root}, pair {example.id}") for example in found])
        for split, found in examples.items()
        if found
    }


def _split_of(folders: tuple[str, ...]) -> str | None:
    for folder in reversed(folders):
        name = folder.casefold().replace("_", " ")
        if name == _OTHER_TASK:
            return _OTHER_TASK
        if name in _SPLIT_OF_FOLDER:
            return _SPLIT_OF_FOLDER[name]
    return None
