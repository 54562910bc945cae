"""The drug-drug interaction task: whatever `--data_dir` names -> train, dev and test examples."""

import logging
from pathlib import Path

from charbert_tf.datasets import ddi_blue, ddi_corpus
from charbert_tf.datasets.ddi_documents import document_keys
from charbert_tf.datasets.ddi_labels import LABELS, MARKERS, NEGATIVE_LABEL
from charbert_tf.datasets.examples import Splits
from charbert_tf.datasets.holding_out import hold_out
from charbert_tf.datasets.sample import SAMPLE_DIR
from charbert_tf.errors import InputError
from charbert_tf.files.download import fetch

__all__ = ["LABELS", "MARKERS", "NEGATIVE_LABEL", "read"]

logger = logging.getLogger(__name__)

CORPUS_FILE = "DDICorpus-2013.zip"
CORPUS_URL = f"https://raw.githubusercontent.com/isegura/DDICorpus/819b0fa538ed83ab2a8b4f5417bba3c03249b7f3/{CORPUS_FILE}"
CORPUS_SHA256 = "87fc63e32ebce20d9841c372e0c594ec72d60882ab5621550ca73c3eaf80ab60"
CORPUS_BYTES = 1_545_162

_WHAT_TO_PASS = (
    f"pass --data_dir with {CORPUS_FILE}, its unpacked folder, a folder with BLUE's train.tsv, dev.tsv and "
    "test.tsv, or `sample` for the bundled toy data"
)


def read(data_dir: str | None) -> Splits:
    """Reads the corpus (zip or folders), BLUE's tables or `sample`. None downloads the corpus, once."""
    path = _locate(data_dir)
    try:
        splits = _read_folder(path) if path.is_dir() else _read_file(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); {_WHAT_TO_PASS}") from None
    if splits is None:
        raise InputError(f"{path}: found no DDI data here; {_WHAT_TO_PASS}")
    if splits.train and not splits.dev:
        train, dev = hold_out(splits.train, document_keys(splits.train), str(path))
        return Splits(train, dev, splits.test)
    return splits


def _locate(data_dir: str | None) -> Path:
    if data_dir == "sample":
        return SAMPLE_DIR
    if data_dir == "":  # Path("") would be the current folder
        raise InputError(f"--data_dir is empty; {_WHAT_TO_PASS}")
    if data_dir is not None:
        return Path(data_dir).expanduser()
    logger.info(
        "Using the DDIExtraction 2013 corpus (Herrero-Zazo et al. 2013). "
        "Its licence is CC BY-NC 4.0: non-commercial use only."
    )
    return fetch(CORPUS_URL, CORPUS_FILE, sha256=CORPUS_SHA256, size=CORPUS_BYTES, cure=_WHAT_TO_PASS)


def _read_file(path: Path) -> Splits | None:
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK" or path.suffix.lower() == ".zip"
    if not is_zip:
        raise InputError(f"{path}: this file is not a zip archive; {_WHAT_TO_PASS}")
    return ddi_corpus.read_zip(path)


def _read_folder(folder: Path) -> Splits | None:
    if splits := ddi_blue.read_folder(folder) or ddi_corpus.read_folder(folder):
        return splits
    # The corpus's repository also has a zip in brat format, which holds no XML and is passed over.
    archives = sorted(folder.glob("*.[zZ][iI][pP]"), key=lambda path: (path.name != CORPUS_FILE, path.name))
    return next(filter(None, map(ddi_corpus.read_zip, archives)), None)
