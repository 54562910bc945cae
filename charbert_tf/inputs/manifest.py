"""A prepared folder: shards, their vocabulary, and the manifest that says they are finished."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import from_json, read_json, read_versioned
from charbert_tf.io.writing import write_json
from charbert_tf.text.vocabulary_file import read_vocabulary, vocabulary_hash

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
VOCABULARY_FILE = "mlm_vocab.txt"
FREQUENCIES_FILE = "mlm_counts.json"


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any]
    inputs: dict[str, str]  # the SHA-256 of each corpus file, or of each run of small ones
    counts: dict[str, Any]
    wordpieces: bool  # whether the records hold wordpiece ids and not character ids
    vocabulary_sha256: str
    train_shards: dict[str, int]  # the number of records in each file
    held_out_shards: dict[str, int]
    format_version: int = FORMAT_VERSION

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST_FILE, dataclasses.asdict(self))


@dataclass(frozen=True)
class Prepared:
    folder: Path
    manifest: Manifest
    vocabulary: tuple[str, ...]
    frequencies: list[int]  # how often each entry of the vocabulary stands in the training text


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    return from_json(Manifest, read_versioned(path, FORMAT_VERSION), path)


def open_prepared(folder: Path) -> Prepared:
    if not (folder / MANIFEST_FILE).is_file():
        cause = f"it has no {MANIFEST_FILE}" if folder.is_dir() else "not a folder"
        raise InputError(f"{folder}: {cause}; give the --output_dir of a finished `charbert prepare`")
    manifest = read_manifest(folder)
    for shard in (*manifest.train_shards, *manifest.held_out_shards):
        if not (folder / shard).is_file():
            raise InputError(f"{folder / shard}: the manifest lists this shard, but it is missing")
    vocabulary = read_vocabulary(folder / VOCABULARY_FILE)
    if vocabulary_hash(vocabulary) != manifest.vocabulary_sha256:
        raise InputError(f"{folder / VOCABULARY_FILE}: changed since the records were written with it")
    return Prepared(folder, manifest, vocabulary, read_json(folder / FREQUENCIES_FILE))
