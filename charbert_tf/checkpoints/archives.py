"""Unpacks a checkpoint from a tar or zip archive, trusting neither its paths nor its sizes."""

import shutil
from pathlib import Path

from charbert_tf.checkpoints.converters import files as foreign_files
from charbert_tf.errors import InputError
from charbert_tf.io.archives import explaining_damage, walk_archive

MAX_UNPACKED_BYTES = 8 * 2**30  # BERT-large with Adam's state is 4 GiB


def unpack(archive: Path, folder: Path) -> None:
    """Puts the model's files directly in `folder`. Links and other files are passed over."""
    for member in walk_archive(archive, MAX_UNPACKED_BYTES, lambda name: _is_model_file(name.name)):
        # The member's own folders are dropped, so no name can lead out of ours.
        target = folder / member.name.name
        if target.exists():
            raise InputError(f"{archive}: it holds several {target.name}; unpack it and name one model")
        with target.open("wb") as file, explaining_damage(archive):
            shutil.copyfileobj(member.stream, file)


def _is_model_file(name: str) -> bool:
    is_tf1_data = bool(foreign_files.TF1_ENDING.search(name)) and not name.endswith(".meta")
    return not name.startswith(".") and (is_tf1_data or bool(foreign_files.needed_files([name])))
