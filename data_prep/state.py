"""The progress of a preparation, kept in `output_dir/.work` so that an interrupted one can resume.

Each step writes a small JSON summary after its output, so a summary shows that the step is complete. Each
folder is named by a hash of everything that determines its content. These names and files are a stored
format: changing them makes an unfinished preparation start again.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import Any, cast

from charbert_tf.io.paths import remove_tree
from charbert_tf.io.streams import open_file
from charbert_tf.io.writing import write_text
from data_prep.corpus import BROKEN_FILES

STATE_FOLDER = ".work"
GROUP_BYTES = 64_000_000  # on disk; a larger file is one group, whose chunks still go to all workers

_DOCUMENTS_PER_GROUP = 2**40  # the range of document numbers reserved for each group
# Changing one of these keeps the tokenised chunks.
_NOT_USED_IN_TOKENIZING = (
    *("max_seq_length", "mlm_vocab_size", "next_sentence", "dupe_factor", "short_seq_prob"),
    "skip_broken_files",
)


@dataclass(frozen=True)
class FileGroup:
    """Consecutive files of the corpus. Groups are independent, so they can be read in parallel."""

    number: int
    paths: tuple[Path, ...]
    sha256: str  # of the file or, if there are several, of their hashes

    @property
    def title(self) -> str:
        more = len(self.paths) - 1
        return f"{self.paths[0]} and {more:,} more" if more else str(self.paths[0])

    @property
    def first_document(self) -> int:
        return self.number * _DOCUMENTS_PER_GROUP


@dataclass(frozen=True)
class ChunkSummary:
    path: Path  # of the chunk's TokenizedText
    held_out: bool
    # These three cover only documents that have words. The first may have begun in the previous chunk.
    first_document: int
    last_document: int
    documents: int
    counts: Counter[str]


class PrepareState:
    def __init__(
        self, output_dir: Path, setting_values: Mapping[str, Any], wordpieces: tuple[str, ...] | None
    ) -> None:
        """`setting_values` are the settings that determine the records. They are hashed in their order."""
        self.output_dir, self.folder = output_dir, output_dir / STATE_FOLDER
        self._setting_values = dict(setting_values)
        used = {name: value for name, value in setting_values.items() if name not in _NOT_USED_IN_TOKENIZING}
        self._tokenizing_key = [used, _digest(wordpieces)]

    def group_folder(self, group: FileGroup) -> Path:
        key = _digest([*self._tokenizing_key, group.sha256, [path.name for path in group.paths]])
        return self.folder / f"part-{group.number}-{key[:16]}"

    def group_summary(self, group: FileGroup) -> Path:
        return self.group_folder(group) / "part.json"

    def is_tokenized(self, group: FileGroup, skip_broken_files: bool) -> bool:
        """If a broken file was skipped and that is no longer allowed, the group has to be read again."""
        if not self.group_summary(group).exists():
            return False
        summary, folder = read_summary(self.group_summary(group)), self.group_folder(group)
        is_accepted = skip_broken_files or BROKEN_FILES not in summary["skipped"]
        return is_accepted and all((folder / f"{name}.json").exists() for name in summary["chunks"])

    def chunks(self, group: FileGroup) -> Iterator[tuple[ChunkSummary, dict[str, int]]]:
        """Yields each tokenised chunk of a group, with its word counts."""
        folder = self.group_folder(group)
        for name in read_summary(self.group_summary(group))["chunks"]:
            summary = read_summary(folder / f"{name}.json")
            words, counts = summary.pop("words"), Counter(summary.pop("counts"))
            yield ChunkSummary(folder / f"{name}.npz", counts=counts, **summary), words

    def start_shards(self, groups: Sequence[FileGroup], vocabulary_sha256: str) -> Path:
        """Returns the folder for the shards' summaries.

        Removes any shards left by an unfinished run with other settings or another corpus.
        """
        names = [self.group_folder(group).name for group in groups]
        current = self.folder / f"shards-{_digest([self._setting_values, vocabulary_sha256, names])[:16]}"
        for other in list(self.folder.iterdir()):
            if other.name.startswith("shards-") and other != current:
                for summary in other.iterdir():
                    (self.output_dir / summary.stem).unlink(missing_ok=True)
                remove_tree(other)
        return current


def group_files(paths: Sequence[Path]) -> list[FileGroup]:
    groups: list[FileGroup] = []
    start = size = 0
    for end, path in enumerate(paths, 1):
        size += path.stat().st_size
        if size >= GROUP_BYTES or end == len(paths):
            members = tuple(paths[start:end])
            hashes = [_file_sha256(member) for member in members]
            groups.append(FileGroup(len(groups), members, hashes[0] if len(hashes) == 1 else _digest(hashes)))
            start, size = end, 0
    return groups


def write_summary(path: Path, summary: dict[str, Any]) -> None:
    write_text(path, json.dumps(summary))


def read_summary(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return dict(json.load(file))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _file_sha256(path: Path) -> str:
    with open_file(path) as file:
        return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest()
