"""Embeddings as the JSONL of Google's extract_features.py, or as one .npz."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np

from charbert_tf.inference.embeddings import Embedded, Embedding
from charbert_tf.settings.using import VectorSettings
from charbert_tf.text.special import CLS, SEP

_DECIMALS = 6


def features_row(index: int, embedded: Embedded, settings: VectorSettings) -> dict[str, Any]:
    """As Google's, it lists [CLS] and [SEP] too. `start`, `end` and `pooled` are additions."""
    names: tuple[int | str, ...] = settings.layers if settings.combine == "concat" else (settings.combine,)

    def feature(token: str, vector: np.ndarray, **offsets: int) -> dict[str, Any]:
        layers = zip(names, np.split(vector, len(names)), strict=True)
        return {"token": token, **offsets, "layers": [{"index": n, "values": _rounded(v)} for n, v in layers]}

    text = embedded.embedding
    words = [
        feature(word, vector, start=start, end=end)
        for word, vector, (start, end) in zip(text.words, text.vectors, text.offsets, strict=True)
    ]
    features = [feature(CLS, embedded.cls), *words, feature(SEP, embedded.sep)]
    return {"linex_index": index, "features": features, "pooled": _rounded(text.pooled)}


def write_npz(path: Path, texts: Iterable[Embedding], vector_size: int, pooled_size: int) -> None:
    """Text i has the rows `row_splits[i]:row_splits[i + 1]` of `words`, `offsets` and `vectors`.

    An array's header holds its length, so the values wait on disk and not in memory until all have come.
    """
    row_shapes = {"vectors": (vector_size,), "offsets": (2,), "pooled": (pooled_size,), "row_splits": ()}
    dtypes = {"vectors": "<f4", "offsets": "<i8", "pooled": "<f4", "row_splits": "<i8"}
    with ExitStack() as stack:
        spools = {
            name: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for name in (*dtypes, "words")
        }
        spools["row_splits"].write(np.zeros(1, "<i8").tobytes())
        num_texts, num_words, longest = 0, 0, 1
        for text in texts:
            num_texts, num_words = num_texts + 1, num_words + len(text.words)
            longest = max([longest, *map(len, text.words)])
            for name, values in (vars(text) | {"row_splits": num_words}).items():
                if name in dtypes:
                    spools[name].write(np.asarray(values, dtypes[name]).tobytes())
            spools["words"].write(b"".join(word.encode("unicode_escape") + b"\n" for word in text.words))

        archive = stack.enter_context(zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1))
        lengths = {"pooled": num_texts, "row_splits": num_texts + 1}
        for name, spool in spools.items():
            spool.seek(0)
            dtype, shape = (
                dtypes.get(name, f"<U{longest}"),
                (lengths.get(name, num_words), *row_shapes.get(name, ())),
            )
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(
                    member, {"descr": dtype, "fortran_order": False, "shape": shape}
                )
                if name == "words":
                    _copy_words(spool, member, longest)
                else:
                    shutil.copyfileobj(spool, member)


def _copy_words(spool: IO[bytes], member: IO[bytes], width: int) -> None:
    for line in spool:
        member.write(line[:-1].decode("unicode_escape").ljust(width, "\0").encode("utf-32-le"))


def _rounded(vector: np.ndarray) -> list[float]:
    return list(vector.astype(np.float64).round(_DECIMALS).tolist())
