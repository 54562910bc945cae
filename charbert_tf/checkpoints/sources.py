"""Opens whatever `--init_checkpoint` names."""

import re
import tempfile
from pathlib import Path

from charbert_tf.checkpoints.archives import unpack
from charbert_tf.checkpoints.converters import read_foreign
from charbert_tf.checkpoints.converters.files import CONFIG_FILES, TF1_ENDING
from charbert_tf.checkpoints.folder import CONFIG_FILE, StoredModel, read_model
from charbert_tf.errors import InputError
from charbert_tf.io.archives import ARCHIVE_ENDINGS, is_archive
from charbert_tf.io.json_files import read_json

AUTHORS_MEDICAL_MODEL = "helboukkouri/character-bert-medical"

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w([\w.-]{0,94}\w)?", re.ASCII)
_FILE_ENDINGS = (*ARCHIVE_ENDINGS, ".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".index", ".json")
_SIGNS_OF_A_RUN = ("flags.json", "checkpoints")


def open_model(source: str) -> StoredModel:
    """`source` is a model folder, a run's output_dir, someone else's checkpoint or a Hub id."""
    if not source:
        raise InputError("the name of the model is empty")
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            return _open_folder(path, source)
        if path.is_file() and is_archive(path):
            return _open_archive(path, source)
        if (index := Path(TF1_ENDING.sub("", str(path)) + ".index")).is_file():
            return read_foreign(index.parent, source, index.name)
        if path.is_file():
            return _open_folder(path.parent, source, None if path.suffix == ".json" else path.name)
        return _open_from_hub(source)
    except OSError as error:
        raise InputError(f"{error.filename or source}: {error.strerror or error}") from None


def _open_folder(folder: Path, source: str, weights_name: str | None = None) -> StoredModel:
    if (folder / CONFIG_FILE).is_file():
        fields = read_json(folder / CONFIG_FILE)
        if isinstance(fields, dict) and "format_version" in fields:
            return read_model(folder)
    if weights_name is None and not any((folder / name).is_file() for name in CONFIG_FILES):
        if (folder / "model").is_dir():
            return _open_folder(folder / "model", source)
        if any((folder / name).exists() for name in _SIGNS_OF_A_RUN):
            raise InputError(f"{folder}: this run has not finished, so it has no model/; repeat its command")
    return read_foreign(folder, source, weights_name)


def _open_archive(archive: Path, source: str) -> StoredModel:
    with tempfile.TemporaryDirectory(prefix="charbert-") as scratch:
        unpack(archive, Path(scratch))
        return _open_copy(Path(scratch), source)


def _open_from_hub(source: str) -> StoredModel:
    if (
        not _HUB_ID.fullmatch(source)
        or source.endswith(_FILE_ENDINGS)
        or re.search(r"\.\.|--|\.ckpt-", source)
    ):
        raise InputError(f"{source}: no such file or folder")
    owner, slash, _ = source.partition("/")
    if slash and Path(owner).is_dir():
        raise InputError(f"{source}: no such file or folder (as {owner}/ is a folder, it is not a Hub id)")

    from charbert_tf.checkpoints.hub import fetch  # the Hub's client is slow to import

    return _open_copy(fetch(source), source)


def _open_copy(folder: Path, source: str) -> StoredModel:
    """Errors name `source`, since the user has never heard of `folder`."""
    try:
        return _open_folder(folder, source)
    except InputError as error:
        raise InputError(str(error).replace(str(folder), source)) from None
