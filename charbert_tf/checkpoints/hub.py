"""Fetches a checkpoint from the Hugging Face Hub, or finds it in the Hub's local cache."""

import logging
from pathlib import Path

import huggingface_hub

from charbert_tf.checkpoints.converters import files
from charbert_tf.checkpoints.converters.config import check_architecture
from charbert_tf.checkpoints.folder import is_model_folder
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_json

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 8


class HubUnavailableError(InputError):
    """The Hub did not serve the model, and there is no copy in the cache."""


def fetch(repo_id: str) -> Path:
    """The folder in the Hub's cache that holds the model's files."""
    try:
        return _download(repo_id)
    except InputError:
        raise
    except Exception as error:  # the client raises the errors of whichever HTTP library it uses
        if folder := _cached(repo_id):
            log.warning("%s: the Hugging Face Hub %s; using the cached copy", repo_id, _cause(error))
            return folder
        raise HubUnavailableError(
            f"{repo_id}: no such file or folder, and the Hugging Face Hub {_cause(error)}"
        ) from None


def _download(repo_id: str) -> Path:
    # This request is not retried, whereas a download would keep retrying a dead connection for minutes.
    listing = huggingface_hub.model_info(repo_id, timeout=_TIMEOUT_SECONDS).siblings or []
    names = [file.rfilename for file in listing if "/" not in file.rfilename]
    if (config_name := files.choose_config(names)) is None:
        raise InputError(f"{repo_id}: {files.NO_CONFIG}")
    config_path = Path(huggingface_hub.hf_hub_download(repo_id, config_name))
    if not is_model_folder(config_path.parent):  # our own model folders can be on the Hub too
        check_architecture(read_json(config_path), f"{repo_id}/{config_name}")
    if files.choose_weights(names) is None:
        raise InputError(f"{repo_id}: {files.NO_WEIGHTS}")
    # The cache folder is named after its commit, and a cached file of a given commit needs no request.
    # `snapshot_download` would print a progress bar at every load, even with nothing to download.
    for name in files.needed_files(names):
        huggingface_hub.hf_hub_download(repo_id, name, revision=config_path.parent.name)
    return config_path.parent


def _cached(repo_id: str) -> Path | None:
    for name in files.CONFIG_FILES:
        path = huggingface_hub.try_to_load_from_cache(repo_id, name)
        if isinstance(path, str):
            folder = Path(path).parent
            return folder if files.choose_weights([file.name for file in folder.iterdir()]) else None
    return None


def _cause(error: BaseException) -> str:
    for link in (error, error.__cause__):
        status = getattr(getattr(link, "response", None), "status_code", None)
        if status in (401, 403, 404):
            return f"has no such model, or refuses it (HTTP {status}; a private one needs `hf auth login`)"
        if status is not None:
            return f"answered HTTP {status}"
    if huggingface_hub.constants.HF_HUB_OFFLINE:
        return "is switched off by HF_HUB_OFFLINE"
    detail = str(error).partition("\n")[0] or type(error).__name__
    return f"could not be reached ({detail:.120})"
