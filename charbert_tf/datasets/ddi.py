"""The drug-drug interaction task: whatever `--data_dir` names -> train, dev and test examples."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from charbert_tf.datasets.ddi_corpus import read_corpus
from charbert_tf.datasets.examples import Splits
from charbert_tf.datasets.relation_schemes import DDI
from charbert_tf.datasets.relation_tables import read_relation_table, relation_splits
from charbert_tf.datasets.sample import SAMPLE_DIR
from charbert_tf.datasets.split_files import SPLITS, data_path, find_files, flagged_files
from charbert_tf.errors import InputError
from charbert_tf.files.archives import is_archive
from charbert_tf.files.download import fetch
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
    """Reads the corpus, packed or not, BLUE's tables or `sample`. By default, downloads the corpus."""
    if settings.data_dir == "sample":
        settings = replace(settings, data_dir=str(SAMPLE_DIR))
    flagged, root = flagged_files(settings), data_path(settings)
    files = find_files(settings, lambda path: not is_archive(path) and path.suffix.lower() != ".xml")
    parts = {}
    if root is None and not ("train" in flagged or (flagged and labels is not None)):
        root = _download()
    if root is not None and ("train" not in files or files == flagged) and len(flagged) < len(SPLITS):
        if parts := read_corpus(root):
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
