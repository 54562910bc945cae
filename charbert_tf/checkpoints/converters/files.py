"""Which files make up someone else's checkpoint."""

import re
from collections.abc import Collection

CONFIG_FILES = ("config.json", "bert_config.json")
SAFETENSORS_FILE = "model.safetensors"
WORDPIECES_FILE = "vocab.txt"
MLM_VOCABULARY_FILE = "mlm_vocab.txt"
TOKENIZER_FILE = "tokenizer.json"
TOKENIZER_CONFIG_FILE = "tokenizer_config.json"
TEXT_FILES = (*CONFIG_FILES, WORDPIECES_FILE, MLM_VOCABULARY_FILE, TOKENIZER_FILE, TOKENIZER_CONFIG_FILE)
TF1_ENDING = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")

_WEIGHTS_FILES = (SAFETENSORS_FILE, "pytorch_model.bin")  # the better first
NO_WEIGHTS = f"it has no {', '.join(_WEIGHTS_FILES)} or TensorFlow 1 checkpoint (*.index)"


def choose_weights(names: Collection[str]) -> str | None:
    """The file to read weights from. Of several TensorFlow checkpoints, the index of the last step."""
    for name in _WEIGHTS_FILES:
        if name in names:
            return name
    indexes = sorted(name for name in names if name.endswith(".index") and not name.startswith("."))
    return max(indexes, key=lambda name: [int(n) for n in re.findall(r"-(\d+)\.index$", name)], default=None)


def needed_files(names: Collection[str]) -> list[str]:
    """Those of a folder's files that importing it reads."""
    needed = [name for name in TEXT_FILES if name in names]
    if WORDPIECES_FILE in needed and TOKENIZER_FILE in needed:
        needed.remove(TOKENIZER_FILE)
    if weights := choose_weights(names):
        shards = weights.removesuffix(".index") + ".data-"
        needed += [weights, *(name for name in names if name.startswith(shards))]
    return needed
