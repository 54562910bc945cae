"""Reads JSON and JSON Lines with errors that name the file and line, and converts JSON to dataclasses."""

import dataclasses
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

from charbert_tf.errors import InputError
from charbert_tf.io.text import SURROGATE, read_lines

log = logging.getLogger(__name__)

MAX_NESTING = 100

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")

T = TypeVar("T")


def read_json(path: Path) -> Any:
    return parse_json(read_lines(path), str(path))


def parse_json(lines: Iterable[tuple[int, str]], name: str) -> Any:
    """`read_json` for lines that are already being read."""
    text = "\n".join(line for _, line in lines)
    if not text.strip():
        raise InputError(f"{name}: the file is empty; it should hold JSON")
    parser = _Parser(name, cure="fix the file")
    value = parser.parse(text, first_line=1)
    parser.report()
    return value


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Streams (line number, object) for each line that is not blank."""
    return parse_jsonl(read_lines(path), str(path))


def parse_jsonl(lines: Iterable[tuple[int, str]], name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """`read_jsonl` for lines that are already being read."""
    cure = "JSONL has one whole {...} object on each line"
    parser = _Parser(name, cure)
    for number, line in lines:
        if not line.strip():
            continue
        if line.lstrip().startswith("["):
            raise InputError(
                f"{name}, line {number}: a JSON array, but {cure}; `jq -c '.[]'` converts an array of objects"
            )
        record = parser.parse(line, first_line=number)
        if not isinstance(record, dict):
            raise InputError(f"{name}, line {number}: not a JSON object; {cure}")
        yield number, record
    parser.report()


class _Parser:
    """Parses one file's JSON. Replaces and counts lone surrogates, which cannot be encoded as UTF-8."""

    def __init__(self, name: str, cure: str) -> None:
        self._name = name
        self._cure = cure
        self._replaced = 0
        self._repeated_key: str | None = None
        # Not strict: a raw tab inside a string has only one possible meaning.
        self._decoder = json.JSONDecoder(strict=False, object_pairs_hook=self._object)

    def parse(self, text: str, first_line: int) -> Any:
        try:
            value = self._decoder.decode(text)
            may_be_deep = text.count("[") + text.count("{") > MAX_NESTING
            if may_be_deep or _SURROGATE_ESCAPE.search(text):
                value = self._checked(value, 1)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            cause = f"invalid JSON at column {error.colno} ({error.msg.removesuffix(' at')})"
        except RecursionError:
            line, cause = first_line, f"JSON nested deeper than the limit of {MAX_NESTING} levels"
        except ValueError:
            line, cause = first_line, "the JSON holds a number with too many digits"
        else:
            if self._repeated_key is None:
                return value
            raise self._repeated_key_error(self._repeated_key, text, first_line)
        raise InputError(f"{self._name}, line {line}: {cause}; {self._cure}")

    def report(self) -> None:
        if self._replaced:
            log.warning("%s: lone surrogate escapes replaced with U+FFFD: %d.", self._name, self._replaced)

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        """`json` alone would keep a repeated key's last value and drop the others."""
        result = dict(pairs)
        if len(result) < len(pairs):
            clashes = (key for key, value in pairs if value is not result[key] and value != result[key])
            self._repeated_key = next(clashes, self._repeated_key)
        return result

    def _repeated_key_error(self, key: str, text: str, first_line: int) -> InputError:
        found = re.search(re.escape(json.dumps(key, ensure_ascii=False)) + r"\s*:", text)
        line = first_line + text.count("\n", 0, found.start() if found else 0)
        return InputError(f"{self._name}, line {line}: the key {key!r} is given two values; keep one")

    def _checked(self, value: Any, depth: int) -> Any:
        """`value` with its lone surrogates replaced. Raises RecursionError if it is nested too deeply."""
        if isinstance(value, str):
            value, count = SURROGATE.subn("\ufffd", value)
            self._replaced += count
        if not isinstance(value, list | dict):
            return value
        if depth > MAX_NESTING:
            raise RecursionError
        if isinstance(value, list):
            return [self._checked(item, depth + 1) for item in value]
        return {self._checked(key, depth): self._checked(item, depth + 1) for key, item in value.items()}


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Reads a JSON file that this package wrote, unless its format_version is newer than `newest`."""
    stored = read_json(path)
    check_version(stored.get("format_version") if isinstance(stored, dict) else None, newest, path)
    return dict(stored)


def check_version(version: Any, newest: int, path: Path) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path}: it has no format_version, so charbert-tf did not write it")
    if version > newest:
        raise InputError(f"{path}: format_version {version} is newer than {newest}; upgrade charbert-tf")


def from_json(kind: type[T], fields: Any, source: Path) -> T:
    """Converts a JSON object to the dataclass `kind`, checking every field's type."""
    import msgspec

    # msgspec ignores a dataclass's unknown fields, and a mistyped name must not pass unnoticed.
    known = [field.name for field in dataclasses.fields(cast(Any, kind))]
    if isinstance(fields, dict) and (unknown := [name for name in fields if name not in known]):
        raise InputError(f"{source}: unknown field {unknown[0]!r}; the fields are {', '.join(known)}")
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{source}: {error}") from None
