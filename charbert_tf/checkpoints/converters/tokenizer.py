"""The wordpieces and the casing of someone else's checkpoint."""

import logging
from pathlib import Path
from typing import Any

from charbert_tf.checkpoints.converters.files import TOKENIZER_CONFIG_FILE, TOKENIZER_FILE, WORDPIECES_FILE
from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_json
from charbert_tf.text.tokenizer import WordPieceTokenizer
from charbert_tf.text.vocabulary import keep_ids, read_entries

log = logging.getLogger(__name__)


def read_wordpieces(folder: Path, size: int, source: str) -> tuple[str, ...]:
    """One distinct entry for each of the `size` rows of the embedding table."""
    path = folder / WORDPIECES_FILE
    if path.is_file():
        entries = read_entries(path)
    elif (path := folder / TOKENIZER_FILE).is_file():
        entries = _tokenizer_entries(path, size)
    else:
        raise InputError(
            f"{folder}: it has neither {WORDPIECES_FILE} nor {TOKENIZER_FILE}; add the model's own"
        )
    while len(entries) > size and not entries[-1].strip():
        entries.pop()
    if len(entries) > size:
        raise InputError(f"{path}: it has {len(entries):,} entries, but the model embeds only {size:,}")
    wordpieces = keep_ids(entries + [""] * (size - len(entries)), source)
    special = WordPieceTokenizer.special
    for token in (special.unk, special.cls, special.sep):
        if token not in wordpieces:
            raise InputError(f"{path}: it has no {token}, so it is not the vocabulary of a BERT")
    if wordpieces[0] != special.pad:
        log.warning("%s: id 0 is %s, but the backbone takes 0 in plain ids as padding", source, wordpieces[0])
    return wordpieces


def read_casing(folder: Path, wordpieces: tuple[str, ...] | None, source: str) -> bool:
    """Whether text is lower-cased. The authors' character models, which do not say, are uncased."""
    path = folder / TOKENIZER_CONFIG_FILE
    settings = _read_object(path) if path.is_file() else {}
    lower = settings.get("do_lower_case")
    if lower is None and wordpieces is None:
        lower = True
    elif lower is None and wordpieces is not None:
        words = [piece for piece in wordpieces if not piece.startswith(("[", "<"))]
        # Uncased vocabularies hold a few stray capitals; in a cased one, they are a large share.
        lower = sum(word != word.lower() for word in words) <= 0.01 * len(words)
        log.info(
            "%s does not state its casing; its vocabulary is %s", source, "uncased" if lower else "cased"
        )
    if not isinstance(lower, bool):
        raise InputError(f"{path}: do_lower_case must be true or false")
    if settings.get("strip_accents") not in (None, lower):
        log.warning("%s: strip_accents is ignored; accents go exactly when text is lower-cased", source)
    return lower


def _tokenizer_entries(path: Path, size: int) -> list[str]:
    model = _read_object(path).get("model")
    if not isinstance(model, dict) or model.get("type", "WordPiece") != "WordPiece":
        raise InputError(f"{path}: it is not a WordPiece tokenizer")
    ids = model.get("vocab")
    if not isinstance(ids, dict) or not all(type(id_) is int and 0 <= id_ < size for id_ in ids.values()):
        raise InputError(f"{path}: its vocab must give each wordpiece an id below {size:,}")
    by_id = {id_: piece for piece, id_ in ids.items()}
    return [by_id.get(id_, "") for id_ in range(size)]


def _read_object(path: Path) -> dict[str, Any]:
    fields = read_json(path)
    if not isinstance(fields, dict):
        raise InputError(f"{path}: expected a JSON object, found {fields!r:.40}")
    return fields
