"""Drug-drug interactions: the XML files of the DDIExtraction 2013 corpus, or BLUE's tables."""

import itertools
import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.data import pair_corpora
from charbert_tf.data.document_splits import relation_documents, with_flagged
from charbert_tf.data.documents import Document, DocumentSet
from charbert_tf.data.examples import Splits
from charbert_tf.data.formats import ddi_xml, row_suffixes
from charbert_tf.data.relations import RelationScheme, read_relation_table
from charbert_tf.data.requests import Request
from charbert_tf.data.sample import SAMPLE_DIR
from charbert_tf.data.split_files import SPLITS, DataFiles, data_path, find_files, flagged_files
from charbert_tf.errors import InputError
from charbert_tf.io.archives import Member, files_on_disk, is_archive, members_of
from charbert_tf.io.download import fetch

log = logging.getLogger(__name__)

CORPUS_FILE = "DDICorpus-2013.zip"
CORPUS_URL = f"https://raw.githubusercontent.com/isegura/DDICorpus/819b0fa538ed83ab2a8b4f5417bba3c03249b7f3/{CORPUS_FILE}"
CORPUS_SHA256 = "87fc63e32ebce20d9841c372e0c594ec72d60882ab5621550ca73c3eaf80ab60"
CORPUS_BYTES = 1_545_162

_WHAT_TO_PASS = (
    f"pass --data_dir with {CORPUS_FILE}, its unpacked folder, a folder with BLUE's train.tsv, dev.tsv and "
    "test.tsv, or `sample` for the bundled toy data"
)
_CORPUS_TO_PASS = (
    f"pass --data_dir with {CORPUS_FILE} or its unpacked folder, or leave it out to download the corpus"
)

_DOCUMENT_FILE = re.compile(r".+\.xml(\.gz|\.bz2|\.xz)?", re.IGNORECASE)
_OTHER_TASK = "test for drugner task"  # has <pair> elements too, which are not part of the relation test set
_SPLIT_OF_FOLDER = {"train": "train", "dev": "dev", "test": "test", "test for ddi extraction task": "test"}


def _drug_pairs(request: Request) -> Iterable[tuple[int, int]]:
    return itertools.combinations(range(len(request.entities or ())), 2)


RELATIONS = RelationScheme(
    labels=("DDI-advise", "DDI-effect", "DDI-int", "DDI-mechanism", ddi_xml.NEGATIVE_LABEL),
    markers=("@DRUG$", "@DRUG-DRUG$"),
    pair_id=ddi_xml.PAIR_ID,
    entity_pairs=_drug_pairs,
    entity_types={"drug": re.compile(r"drug|brand|group|chem|medic", re.IGNORECASE)},
    type_pair=("drug", "drug"),
    label_prefix="ddi",
    label_aliases={"advice": "DDI-advise"},
)


def read(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    """Reads the corpus, packed or not, BLUE's tables or `sample`. By default, downloads the corpus."""
    is_sample = files.data_dir == "sample"
    if is_sample:
        files = replace(files, data_dir=str(SAMPLE_DIR))
    flagged, root, paths = flagged_files(files), data_path(files), _tables(files)
    corpus = {}
    if root is None and not ("train" in flagged or (flagged and labels is not None)):
        root = _download()
    # Look for the XML corpus unless --data_dir has a training table, or flags give all three splits.
    has_tables = is_sample or ("train" in paths and paths != flagged) or len(flagged) == len(SPLITS)
    if root is not None and not has_tables:
        if corpus := read_corpus(root):
            paths = flagged
        elif not paths:
            raise InputError(f"{root}: found no DDI data here; {_WHAT_TO_PASS}")
    tables = {
        split: read_relation_table(RELATIONS, path, files.columns, split) for split, path in paths.items()
    }
    return pair_corpora.pair_splits(RELATIONS, corpus, tables, labels)


def read_sentences(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    """An example for each sentence that has a pair, with its entities and all its pairs."""
    return pair_corpora.sentence_splits(RELATIONS, _required_corpus(files), labels)


def read_documents(files: DataFiles, labels: Sequence[str] | None = None) -> Splits:
    """An example for each document, with its entities and its interactions."""
    return relation_documents(_required_corpus(files), RELATIONS.labels, labels)


def _tables(files: DataFiles) -> dict[str, Path]:
    return find_files(
        files, lambda path: not is_archive(path) and path.suffix.lower() != ".xml", row_suffixes()
    )


def _required_corpus(files: DataFiles) -> dict[str, DocumentSet]:
    """The XML corpus, in which a flag may replace a split with a folder or an archive of documents."""
    if files.data_dir == "sample":
        files = replace(files, data_dir=str(SAMPLE_DIR))
    flagged = {}
    for split, path in flagged_files(files).items():
        if not (path.is_dir() or is_archive(path) or _DOCUMENT_FILE.fullmatch(path.name)):
            raise pair_corpora.masked_table(path, _CORPUS_TO_PASS)
        if split not in (found := read_corpus(path, split)):
            raise InputError(f"{path}: found no DDI documents of a {split} set here; check --{split}_file")
        flagged[split] = found[split]
    root = data_path(files) or (None if flagged else _download())
    corpus = read_corpus(root) if root and len(flagged) < len(SPLITS) else {}
    if not corpus and not flagged:
        if tables := _tables(files):
            raise pair_corpora.masked_table(next(iter(tables.values())), _CORPUS_TO_PASS)
        raise InputError(f"{root}: found no DDI data here; {_CORPUS_TO_PASS}")
    return with_flagged(corpus, flagged)


def _download() -> Path:
    log.info(
        "Using the DDIExtraction 2013 corpus (Herrero-Zazo et al. 2013). "
        "Its licence is CC BY-NC 4.0: non-commercial use only."
    )
    return fetch(CORPUS_URL, CORPUS_FILE, sha256=CORPUS_SHA256, size=CORPUS_BYTES, cure=_WHAT_TO_PASS)


def read_corpus(root: Path, flag: str | None = None) -> dict[str, DocumentSet]:
    """Empty if there is no corpus. `root` may be an archive, or a folder above or inside the corpus.

    `flag` is the split whose flag named `root`. It takes all the documents, if they are of one split.
    """
    is_document = _DOCUMENT_FILE.fullmatch
    if flag and is_document(root.name) and not root.is_dir():
        return _read_documents(root, [Member(root, Path(root.name))], flag)
    unpacked = [member for member in files_on_disk(root) if is_document(member.path.name)]
    return _read_documents(root, unpacked, flag) or _read_documents(root, members_of(root, is_document), flag)


def _read_documents(root: Path, members: list[Member], flag: str | None) -> dict[str, DocumentSet]:
    by_split = _by_split(root, members, flag)
    documents: dict[str, list[Document]] = {split: [] for split in SPLITS if split in by_split}
    file_of_pair: dict[str | None, str] = {}
    for split, files in by_split.items():
        for file in files:
            document = ddi_xml.read_document(file, RELATIONS.find_label, needs_labels=split != "test")
            for pair in document.relations:
                if pair.id in file_of_pair:
                    raise InputError(
                        f"{file.path}: pair {pair.id} is also in {file_of_pair[pair.id]}; "
                        "give a folder that holds one copy of the corpus"
                    )
                file_of_pair[pair.id] = document.place
            documents[split].append(document)

    for split in sorted(documents):
        if not any(document.relations for document in documents[split]):
            raise InputError(f"{root}: the {split} documents have no <pair>; give the DDI extraction corpus")
    test_pairs = [pair for document in documents.get("test", ()) for pair in document.relations]
    if len({pair.label is None for pair in test_pairs}) > 1:
        unlabelled = next(pair.id for pair in test_pairs if pair.label is None)
        raise InputError(
            f"{file_of_pair[unlabelled]}: pair {unlabelled} has no ddi attribute; "
            "label all test pairs or none"
        )
    return {split: DocumentSet(str(root), found) for split, found in documents.items()}


def _by_split(root: Path, members: list[Member], flag: str | None) -> dict[str, list[Member]]:
    groups: dict[str | None, list[Member]] = {}
    # If the root is a folder such as `Train/DrugBank`, the split is named by the root or by its parent.
    root_folders = root.resolve().parts[-2:] if root.is_dir() else ()
    for member in sorted(members, key=lambda member: member.inner.parts):
        parts = member.inner.parts
        split = _split_of(parts[:-1]) or (_split_of(root_folders) if len(parts) <= 3 else None)
        groups.setdefault(split, []).append(member)
    if flag and len(groups) == 1:
        return {flag: next(iter(groups.values()))}
    found = {split: files for split, files in groups.items() if split in SPLITS and flag in (None, split)}
    if found and (outside := groups.get(None)):
        log.warning(
            "%s: XML files outside Train and Test left out: %d, first %s.",
            root,
            len(outside),
            outside[0].inner,
        )
    if found and _OTHER_TASK in groups:
        log.info("%s: documents of the DrugNER task left out: %d.", root, len(groups[_OTHER_TASK]))
    return found


def _split_of(folders: tuple[str, ...]) -> str | None:
    for folder in reversed(folders):
        name = folder.casefold().replace("_", " ")
        if name == _OTHER_TASK:
            return _OTHER_TASK
        if name in _SPLIT_OF_FOLDER:
            return _SPLIT_OF_FOLDER[name]
    return None
