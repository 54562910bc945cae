"""The drug-drug interaction task: whatever `--data_dir` names -> train, dev and test examples."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.datasets import ddi_corpus
from charbert_tf.datasets.assembling import Part, Placed
from charbert_tf.datasets.examples import Splits
from charbert_tf.datasets.relation_schemes import DDI
from charbert_tf.datasets.relation_tables import read_relation_table, relation_splits
from charbert_tf.datasets.sample import SAMPLE_DIR
from charbert_tf.datasets.split_files import SPLITS, data_path, find_files, flagged_files
from charbert_tf.errors import InputError
from charbert_tf.files.download import fetch
from charbert_tf.files.streams import open_file
from charbert_tf.settings.data import DataSettings

logger = logging.getLogger(__name__)

CORPUS_FILE = "DDICorpus-2013.zip"
CORPUS_URL = f"https://raw.githubusercontent.com/isegura/DDICorpus/819b0fa538ed83ab2a8b4f5417bba3c03249b7f3/{CORPUS_FILE}"
CORPUS_SHA256 = "87fc63e32ebce20d9841c372e0c594ec72d60882ab5621550ca73c3eaf80ab60"
CORPUS_BYTES = 1_545_162

_WHAT_TO_PASS = (
    f"pass --data_dir with {CORPUS_FILE}, its unpacked folder, a folder with BLUE's train.tsv, dev.tsv and "
    "test.tsv, or `sample` for the bundled toy data"
)


def read(settings: DataSettings, labels: Sequence[str] | None = None) -> Splits:
    """Reads the corpus (zip or folders), BLUE's tables or `sample`. By default, downloads the corpus."""
    if settings.data_dir == "sample":
        settings = replace(settings, data_dir=str(SAMPLE_DIR))
    flagged, root = flagged_files(settings), data_path(settings)
    files = find_files(settings, lambda path: not _is_zip(path) and path.suffix.lower() != ".xml")
    parts = {}
    if root is None and not ("train" in flagged or (flagged and labels is not None)):
        root = _download()
    if root is not None and ("train" not in files or files == flagged) and len(flagged) < len(SPLITS):
        if parts := _corpus_parts(root):
            files = flagged
        elif not files:
            raise InputError(f"{root}: found no DDI data here; {_WHAT_TO_PASS}")
    for split, path in files.items():
        parts[split] = read_relation_table(DDI, path, settings, split)
    return relation_splits(DDI, parts, labels)


def _download() -> Path:
    logger.info(
        "Using the DDIExtraction 2013 corpus (Herrero-Zazo et al. 2013). "
        "Its licence is CC BY-NC 4.0: non-commercial use only."
    )
    return fetch(CORPUS_URL, CORPUS_FILE, sha256=CORPUS_SHA256, size=CORPUS_BYTES, cure=_WHAT_TO_PASS)


def _is_zip(path: Path) -> bool:
    if path.suffix:
        return path.suffix.lower() == ".zip"
    with open_file(path) as file:
        return file.read(4) == b"PK\x03\x04"


def _corpus_parts(root: Path) -> dict[str, Part]:
    corpus = _read_folder(root) if root.is_dir() else ddi_corpus.read_zip(root) if _is_zip(root) else None
    return {
        split: Part(str(root), [Placed(example, f"{root}, pair {example.id}") for example in examples])
        for split in SPLITS
        if corpus and (examples := getattr(corpus, split))
    }


def _read_folder(folder: Path) -> Splits | None:
    if splits := ddi_corpus.read_folder(folder):
        return splits
    # The corpus's repository also has a zip in brat format, which holds no XML and is passed over.
    archives = sorted(folder.glob("*.[zZ][iI][pP]"), key=lambda path: (path.name != CORPUS_FILE, path.name))
    return next(filter(None, map(ddi_corpus.read_zip, archives)), None)
