"""What a preparation has done so far, kept in `output_dir/.work` so that a killed one can go on.

Each piece of work writes its receipt last. A folder is named by a hash of all that decides its content.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from charbert_tf.io.paths import remove_tree
from charbert_tf.io.writing import write_text
from charbert_tf.settings.data import PrepareSettings
from data_prep.corpus import BROKEN_FILES
from data_prep.parts import Part, digest

WORK_FOLDER = ".work"
# What only the second pass reads, so that changing it keeps the first.
_SETTINGS_OF_SHARDS = ("max_seq_length", "mlm_vocab_size", "next_sentence", "dupe_factor", "short_seq_prob")


@dataclass(frozen=True)
class TokenizedChunk:
    path: Path  # of its TokenizedText
    held_out: bool
    # Of the documents that have words. The first may have begun in the chunk before.
    first_document: int
    last_document: int
    documents: int
    counts: Counter[str]


@dataclass(frozen=True)
class Work:
    folder: Path  # the output_dir
    settings: PrepareSettings
    wordpieces: tuple[str, ...] | None

    @cached_property
    def _decides_tokens(self) -> list[object]:
        deciding = self.settings.deciding()
        for name in (*_SETTINGS_OF_SHARDS, "skip_broken_files"):
            del deciding[name]
        return [deciding, digest(self.wordpieces)]

    def of_part(self, part: Part) -> Path:
        key = digest([*self._decides_tokens, part.sha256, [path.name for path in part.paths]])
        return self.folder / WORK_FOLDER / f"part-{part.number}-{key[:16]}"

    def part_receipt(self, part: Part) -> Path:
        return self.of_part(part) / "part.json"

    def is_tokenized(self, part: Part) -> bool:
        if not self.part_receipt(part).exists():
            return False
        read, folder = read_receipt(self.part_receipt(part)), self.of_part(part)
        is_accepted = self.settings.skip_broken_files or BROKEN_FILES not in read["skipped"]
        return is_accepted and all((folder / f"{name}.json").exists() for name in read["chunks"])

    def chunks(self, part: Part) -> Iterator[tuple[TokenizedChunk, dict[str, int]]]:
        """Each, with how often each word stands in it."""
        folder = self.of_part(part)
        for name in read_receipt(self.part_receipt(part))["chunks"]:
            receipt = read_receipt(folder / f"{name}.json")
            words, counts = receipt.pop("words"), Counter(receipt.pop("counts"))
            yield TokenizedChunk(folder / f"{name}.npz", counts=counts, **receipt), words

    def shard_receipts(self, parts: list[Part], vocabulary_sha256: str) -> Path:
        """Their folder. Removes the shards that an unfinished run with other settings or text left."""
        key = digest([self.settings.deciding(), vocabulary_sha256, [self.of_part(p).name for p in parts]])
        ours = self.folder / WORK_FOLDER / f"shards-{key[:16]}"
        for other in list(ours.parent.iterdir()):
            if other.name.startswith("shards-") and other != ours:
                for receipt in other.iterdir():
                    (self.folder / receipt.stem).unlink(missing_ok=True)
                remove_tree(other)
        return ours


def write_receipt(path: Path, receipt: dict[str, Any]) -> None:
    write_text(path, json.dumps(receipt))


def read_receipt(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return dict(json.load(file))
