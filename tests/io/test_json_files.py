import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from charbert_tf.errors import InputError
from charbert_tf.io.json_files import from_json, read_json, read_jsonl


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "in.json").write_bytes(text.encode(encoding))
        return tmp_path / "in.json"

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_saved_on_windows(write, encoding):
    value = {"name": "café 😀", "sizes": [1, 2.5, None], "inner": {"name": True}}
    text = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert read_json(write(text, encoding)) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", ": the file is empty"),
        ('{\n"a": 1\n"b": 2}', ", line 3: invalid JSON at column 1"),
        ('{\n"a": "cut of', ", line 2: invalid JSON at column 6"),
        ('{\n"a": 1,\n"b": 2,\n"b": 3}', ", line 3: the key 'b' is given two values"),
        ("[" * 101 + "]" * 101, ", line 1: JSON nested deeper than the limit of 100"),
        ("[" * 100_000, ", line 1: JSON nested deeper than the limit of 100"),
        ("1" * 5000, ", line 1: the JSON holds a number with too many digits"),
    ],
    ids=["empty", "comma", "cut", "repeat", "deep", "very-deep", "digits"],
)
def test_bad_json_names_file_line_and_cause(write, text, message):
    with pytest.raises(InputError, match=f"in.json{message}"):
        read_json(write(text))


@pytest.mark.parametrize("text", ["[" * 100 + "]" * 100, json.dumps([[]] * 500), '{"a": [1], "a": [1]}'])
def test_json_within_the_limits_is_read(write, text):
    assert read_json(write(text)) == json.loads(text)


def test_jsonl_keeps_line_numbers_over_blank_lines(write):
    records = read_jsonl(write('{"a": "x\u2028y"}\n\n \n{"a": "raw\ttab"}'))
    assert list(records) == [(1, {"a": "x\u2028y"}), (4, {"a": "raw\ttab"})]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"a": ', "invalid JSON"),
        ('"words"', "not a JSON object"),
        ("[", "a JSON array.*jq"),
        ('[{"a": 1}]', "a JSON array.*jq"),
        ('{"a": 1, "a": 2}', "the key 'a' is given two values"),
    ],
)
def test_a_bad_jsonl_line_is_named(write, line, cause):
    with pytest.raises(InputError, match=f"in.json, line 3: {cause}"):
        list(read_jsonl(write("{}\n\n" + line)))


def test_lone_surrogates_are_replaced_with_a_notice(write, caplog):
    assert list(read_jsonl(write(r'{"a": ["\ud83d", "\ud83d\ude00"]}'))) == [(1, {"a": ["\ufffd", "😀"]})]
    assert "replaced with U+FFFD: 1" in caplog.text


@dataclass(frozen=True)
class Shape:
    width: int
    scale: float = 1.0
    filters: tuple[tuple[int, int], ...] = ()


def test_json_becomes_a_dataclass():
    fields = {"width": 3, "scale": 2, "filters": [[1, 32]]}
    assert from_json(Shape, fields, Path("a.json")) == Shape(3, 2.0, ((1, 32),))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([], "Expected `object`"),
        ({}, "missing required field `width`"),
        ({"width": True}, "Expected `int`, got `bool`.*width"),
        ({"width": 3, "filters": [[1]]}, "length 2.*filters"),
        ({"width": 3, "scael": 2}, "unknown field 'scael'; the fields are width, scale, filters"),
    ],
)
def test_a_wrong_field_is_named(fields, cause):
    with pytest.raises(InputError, match=f"a.json: .*{cause}"):
        from_json(Shape, fields, Path("a.json"))
