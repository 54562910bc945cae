"""A hash of examples, by which a stored run knows its data wherever the files have moved."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from charbert_tf.datasets.examples import Example


def fingerprint(*splits: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for examples in splits:
        for example in examples:
            digest.update(json.dumps(example, default=_set_fields).encode())
        digest.update(b"\n")
    return digest.hexdigest()


def _set_fields(value: Any) -> dict[str, Any]:
    """Leaves out what is None, so that a field added later changes no stored run's fingerprint."""
    return {name: field for name, field in vars(value).items() if field is not None}
