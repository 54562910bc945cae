"""What a file's name, or else its first line, says about its format."""

import json
import re
from pathlib import PurePath

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".tsv": "table", ".csv": "table"}


def without_compression(name: str) -> str:
    return re.sub(r"\.(gz|bz2|xz)\Z", "", name, flags=re.IGNORECASE)


def format_by_name(name: str) -> str | None:
    return _BY_SUFFIX.get(PurePath(without_compression(name)).suffix.lower())


def is_json_object(line: str) -> bool:
    try:
        return line.lstrip().startswith("{") and isinstance(json.loads(line, strict=False), dict)
    except (ValueError, RecursionError):
        return False
