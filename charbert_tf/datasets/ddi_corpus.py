"""Finds the documents of the DDIExtraction 2013 corpus in its zip or folders, and sorts them into splits."""

import logging
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePath, PurePosixPath

from charbert_tf.datasets.ddi_xml import read_pairs
from charbert_tf.datasets.examples import Example, Splits
from charbert_tf.errors import InputError
from charbert_tf.files.streams import READ_ERRORS, files_under
from charbert_tf.files.text import read_lines, read_stream_lines

logger = logging.getLogger(__name__)

MAX_UNPACKED_BYTES = 500_000_000  # the real corpus is under a fiftieth of this

_DOCUMENT_FILE = re.compile(r".+\.xml(\.gz|\.bz2|\.xz)?", re.IGNORECASE)
_OTHER_TASK = "test for drugner task"  # has <pair> elements too, which are not part of the relation test set
_SPLIT_OF_FOLDER = {"train": "train", "dev": "dev", "test": "test", "test for ddi extraction task": "test"}


def read_zip(path: Path) -> Splits | None:
    """None if the archive holds no corpus."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(info.filename.replace("\\", "/")): info for info in archive.infolist()}
            if sum(info.file_size for info in members.values()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes; "
                    "unpack it and give the corpus's folder"
                )

            def lines(member: PurePath, name: str) -> Iterator[tuple[int, str]]:
                with archive.open(members[PurePosixPath(member)]) as stream:
                    yield from read_stream_lines(stream, name)

            return _read_documents(path, members, lines)
    except (*READ_ERRORS, RuntimeError) as error:  # zipfile's RuntimeErrors: a password, an unknown method
        raise InputError(f"{path}: not a readable zip archive ({error}); download it again") from None


def read_folder(folder: Path) -> Splits | None:
    """None if the folder holds no corpus. It may be above the corpus's top folder, or one inside it."""
    files = [path.relative_to(folder) for path in files_under(folder)]
    return _read_documents(folder, files, lambda file, _: read_lines(folder / file))


def _read_documents(
    root: Path, files: Iterable[PurePath], lines: Callable[[PurePath, str], Iterator[tuple[int, str]]]
) -> Splits | None:
    examples: dict[str, list[Example]] = {"train": [], "dev": [], "test": []}
    file_of_pair: dict[str, str] = {}
    splits_found = set()
    strays = []
    other_task = 0
    # `Train/DrugBank` given as the root: the split's folder is the root's parent.
    root_folders = root.resolve().parts[-2:] if root.is_dir() else ()
    for file in sorted(filter(_is_document, files), key=lambda file: file.parts):
        split = _split_of(file.parts[:-1]) or (_split_of(root_folders) if len(file.parts) <= 3 else None)
        if split is None:
            strays.append(file)
        other_task += split == _OTHER_TASK
        if split is None or split == _OTHER_TASK:
            continue
        splits_found.add(split)
        name = str(root / file)
        for example in read_pairs(lines(file, name), name, needs_labels=split != "test"):
            if example.id in file_of_pair:
                raise InputError(
                    f"{name}: pair {example.id} is also in {file_of_pair[example.id]}; "
                    "give a folder that holds one copy of the corpus"
                )
            file_of_pair[example.id] = name
            examples[split].append(example)

    if not splits_found:
        return None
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
    return Splits(examples["train"], examples["dev"], examples["test"])


def _is_document(file: PurePath) -> bool:
    is_hidden = any(part.startswith(".") or part == "__MACOSX" for part in file.parts)
    return bool(_DOCUMENT_FILE.fullmatch(file.name)) and not is_hidden


def _split_of(folders: tuple[str, ...]) -> str | None:
    for folder in reversed(folders):
        name = folder.casefold().replace("_", " ")
        if name == _OTHER_TASK:
            return _OTHER_TASK
        if name in _SPLIT_OF_FOLDER:
            return _SPLIT_OF_FOLDER[name]
    return None
