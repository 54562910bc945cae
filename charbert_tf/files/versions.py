"""Reads the JSON that describes what we stored, minding its format version and the types of its fields."""

import dataclasses
import types
import typing
from pathlib import Path
from typing import Any, TypeVar

from charbert_tf.errors import InputError
from charbert_tf.files.json_files import read_json

T = TypeVar("T")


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
