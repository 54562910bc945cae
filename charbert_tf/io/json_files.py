"""Reads JSON and JSON Lines, with errors that name the file and line."""

import dataclasses
import json
import logging
import re
import types
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from charbert_tf.errors import InputError
from charbert_tf.io.text import SURROGATE, read_lines

log = logging.getLogger(__name__)

MAX_NESTING = 100

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")

T = TypeVar("T")


def read_json(path: Path) -> Any:
    text = "\n".join(line for _, line in read_lines(path))
    if not text.strip():
        raise InputError(f"{path}: the file is empty; it should hold JSON")
    parser = _Parser(str(path), cure="mend the file")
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
    """Parses one file's JSON, replacing and counting lone surrogates, which no encoder can write."""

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
            raise self._repeat(self._repeated_key, text, first_line)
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

    def _repeat(self, key: str, text: str, first_line: int) -> InputError:
        found = re.search(re.escape(json.dumps(key, ensure_ascii=False)) + r"\s*:", text)
        line = first_line + text.count("\n", 0, found.start() if found else 0)
        return InputError(f"{self._name}, line {line}: the key {key!r} is given two values; keep one")

    def _checked(self, value: Any, depth: int) -> Any:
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
    stored = read_json(path)
    check_version(stored.get("format_version") if isinstance(stored, dict) else None, newest, path)
    return dict(stored)


def check_version(version: Any, newest: int, path: Path) -> None:
    if not isinstance(version, int):
        raise InputError(f"{path}: it has no format_version, so charbert-tf did not write it")
    if version > newest:
        raise InputError(f"{path}: format_version {version} is newer than {newest}; upgrade charbert-tf")


def from_json(kind: type[T], fields: Any, source: Path) -> T:
    """Makes the dataclass `kind` from a JSON object."""
    if not isinstance(fields, dict):
        raise InputError(f"{source}: expected a JSON object, found {fields!r:.40}")
    hints = typing.get_type_hints(kind)
    values = {}
    for name, value in fields.items():
        if name not in hints:
            raise InputError(f"{source}: unknown field {name!r}; the fields are {', '.join(hints)}")
        if not _fits(value, hints[name]):
            raise InputError(f"{source}: {name} cannot be {value!r:.60}")
        values[name] = tuple(value) if isinstance(value, list) else value
    for field in dataclasses.fields(typing.cast(Any, kind)):
        if field.name not in values and field.default is dataclasses.MISSING:
            raise InputError(f"{source}: the field {field.name!r} is missing")
    return kind(**values)


def _fits(value: Any, hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return any(_fits(value, option) for option in arguments)
    if origin is tuple and isinstance(value, list | tuple):
        items = arguments[:1] * len(value) if arguments[-1] is Ellipsis else arguments
        return len(items) == len(value) and all(map(_fits, value, items))
    return hint is Any or type(value) is (origin or hint) or (hint is float and type(value) is int)
