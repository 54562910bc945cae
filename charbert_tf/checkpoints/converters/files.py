"""The files of an imported checkpoint: which ones are needed, and reading its vocabulary and casing."""

import logging
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import read_json
from charbert_tf.text.tokenizer import WordPieceTokenizer
from charbert_tf.text.vocabulary import keep_ids, read_entries

log = logging.getLogger(__name__)

CONFIG_FILES = ("config.json", "bert_config.json")
SAFETENSORS_FILE = "model.safetensors"
WORDPIECES_FILE = "vocab.txt"
MLM_VOCABULARY_FILE = "mlm_vocab.txt"
TOKENIZER_FILE = "tokenizer.json"
TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
TEXT_FILES = (*CONFIG_FILES, WORDPIECES_FILE, MLM_VOCABULARY_FILE, TOKENIZER_FILE, TOKENIZER_CONFIG_FILE)
TF1_ENDING = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")

_WEIGHTS_FILES = (SAFETENSORS_FILE, "pytorch_model.bin")  # in order of preference
NO_CONFIG = f"it is not a model: it has no {' or '.join(CONFIG_FILES)}"
NO_WEIGHTS = f"it has no {', '.join(_WEIGHTS_FILES)} or TensorFlow 1 checkpoint (*.index)"


def choose_config(names: Collection[str]) -> str | None:
    return next((name for name in CONFIG_FILES if name in names), None)


def choose_weights(names: Collection[str]) -> str | None:
    """The file to read weights from. Of several TensorFlow checkpoints, the one with the highest step."""
    for name in _WEIGHTS_FILES:
        if name in names:
            return name
    indexes = sorted(name for name in names if name.endswith(".index") and not name.startswith("."))
    return max(indexes, key=lambda name: [int(n) for n in re.findall(r"-(\d+)\.index$", name)], default=None)


def needed_files(names: Collection[str]) -> list[str]:
    """The files among `names` that an import reads."""
    needed = [name for name in TEXT_FILES if name in names]
    if WORDPIECES_FILE in needed and TOKENIZER_FILE in needed:
        needed.remove(TOKENIZER_FILE)
    if weights := choose_weights(names):
        shards = weights.removesuffix(".index") + ".data-"
        needed += [weights, *(name for name in names if name.startswith(shards))]
    return needed


def may_be_needed(name: str) -> bool:
    """`needed_files` for one name at a time, as when an archive is streamed."""
    is_tf1_data = bool(TF1_ENDING.search(name)) and not name.endswith(".meta")
    return not name.startswith(".") and (is_tf1_data or bool(needed_files([name])))


def read_wordpieces(folder: Path, size: int, source: str) -> tuple[str, ...]:
    """One distinct entry for each of the `size` rows of the embedding table."""
    path = folder / WORDPIECES_FILE
    if path.is_file():
        entries = read_entries(path)
    elif (path := folder / TOKENIZER_FILE).is_file():
        entries = _wordpieces_from_tokenizer_json(path, size)
    else:
        raise InputError(
            f"{folder}: it has no {WORDPIECES_FILE} or {TOKENIZER_FILE}; add the one it was trained with"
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
        log.warning("%s: id 0 is %s, but the backbone treats id 0 as padding", source, wordpieces[0])
    return wordpieces


def read_mlm_vocabulary(folder: Path, size: int, source: str) -> tuple[str, ...] | None:
    """The `size` words that a character model's MLM head predicts, or None if the file is missing."""
    path = folder / MLM_VOCABULARY_FILE
    if not path.is_file():
        log.warning("%s: the MLM head is dropped, since there is no %s with its words", source, path.name)
        return None
    entries = [entry.strip() for entry in read_entries(path)]
    if len(entries) > size:  # then a blank line has no id, which is how the authors read the file
        entries = [entry for entry in entries if entry]
    if len(entries) != size:
        raise InputError(f"{path}: it has {len(entries):,} words, but the MLM head scores {size:,}")
    return keep_ids(entries, source)


def read_casing(folder: Path, wordpieces: tuple[str, ...] | None, source: str) -> bool:
    """Whether text is lower-cased. The authors' character models do not record this, and are uncased."""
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
        log.warning("%s: strip_accents is ignored; accents are stripped only with lower-casing", source)
    return lower


def _wordpieces_from_tokenizer_json(path: Path, size: int) -> list[str]:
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
