"""Unpacks a checkpoint from a tar or zip archive, trusting neither its paths nor its sizes."""

import shutil
from pathlib import Path

from charbert_tf.checkpoints.converters import files as foreign_files
from charbert_tf.errors import InputError
from charbert_tf.io.archives import entries, explaining_damage
from charbert_tf.io.streams import open_file

MAX_UNPACKED_BYTES = 8 * 2**30  # BERT-large with Adam's state is 4 GiB


def unpack(archive: Path, folder: Path) -> None:
    """Puts the model's files directly in `folder`. Links and other files are passed over."""
    total = 0
    with open_file(archive) as stream:
        for entry in entries(stream, archive):
            total += entry.size
            if total > MAX_UNPACKED_BYTES:
                limit = f"{MAX_UNPACKED_BYTES / 2**30:g} GiB"
                raise InputError(f"{archive}: it holds more than {limit}; unpack it and name the folder")
            # The member's own folders are dropped, so no name can lead out of ours.
            target = folder / entry.name.name
            if not _is_model_file(entry.name.name):
                continue
            if target.exists():
                raise InputError(f"{archive}: it holds several {target.name}; unpack it and name one model")
            with target.open("wb") as file, explaining_damage(archive), entry.open() as member:
                shutil.copyfileobj(member, file)


def _is_model_file(name: str) -> bool:
    is_tf1_data = bool(foreign_files.TF1_ENDING.search(name)) and not name.endswith(".meta")
    return not name.startswith(".") and (is_tf1_data or bool(foreign_files.needed_files([name])))
