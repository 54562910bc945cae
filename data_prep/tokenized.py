"""A tokenised chunk, as it waits on disk between the two passes."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from charbert_tf.io.writing import replacing


@dataclass(frozen=True)
class TokenizedText:
    distinct: list[bytes]
    tokens: np.ndarray  # [tokens] indices into `distinct`
    sentence_bounds: np.ndarray  # [sentences + 1] into `tokens`
    document_bounds: np.ndarray  # [documents + 1] into `tokens`
    document_numbers: np.ndarray  # [documents] the parts of a long document share one

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = vars(self) | {"distinct": np.frombuffer(b"\n".join(self.distinct), np.uint8)}
        np.savez(packed := io.BytesIO(), **arrays)
        with replacing(path) as scratch:
            scratch.write_bytes(packed.getvalue())

    @classmethod
    def load(cls, path: Path) -> "TokenizedText":
        with path.open("rb") as file, np.load(io.BytesIO(file.read())) as arrays:
            return cls(**dict(arrays) | {"distinct": arrays["distinct"].tobytes().split(b"\n")})

    def followed_by(self, other: "TokenizedText") -> "TokenizedText":
        return TokenizedText(
            self.distinct + other.distinct,
            np.concatenate([self.tokens, other.tokens + len(self.distinct)]),
            np.concatenate([self.sentence_bounds, other.sentence_bounds[1:] + len(self.tokens)]),
            np.concatenate([self.document_bounds, other.document_bounds[1:] + len(self.tokens)]),
            np.concatenate([self.document_numbers, other.document_numbers]),
        )
