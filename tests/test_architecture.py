"""Runs the examples of docs/architecture.md: each is installed as its module and its one line of a table."""

import importlib.util
import json
import random
import re
import sys
from pathlib import Path

import pytest

from tests.tuned import FILLERS, QUICKLY

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
EXAMPLE = re.compile(
    r"Write `(\S+)`:\n\n```python\n(.*?)```\n\n[\w ]+ to `(\w+)` in `(\S+)`: `(.*?)`", re.DOTALL
)


def module_name(path):
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


@pytest.fixture
def extended(monkeypatch, tmp_path):
    examples = EXAMPLE.findall(PAGE)
    assert len(examples) == 3
    for path, code, table, table_path, line in examples:
        (file := tmp_path / Path(path).name).write_text(code)
        spec = importlib.util.spec_from_file_location(module_name(path), file)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        monkeypatch.setitem(sys.modules, spec.name, module)
        names = vars(importlib.import_module(module_name(table_path)))
        [(key, entry)] = eval(f"{{{line}}}", names | {file.stem: module}).items()
        monkeypatch.setitem(names[table], key, entry)


def test_a_new_kind_of_task_learns_from_a_new_file_format(charbert, extended, pretrained, tmp_path):
    rng = random.Random(0)
    for split, size in {"train": 96, "dev": 12, "test": 12}.items():
        counts = [rng.randint(1, 3) for _ in range(size)]
        records = (f"text: {('', 'xxxx', 'qq', '777')[n]} dose\nscore: {n}\n" for n in counts)
        (tmp_path / f"{split}.rec").write_text("\n".join(records))
    run = tmp_path / "run"
    charbert("finetune", task="count", data_dir=tmp_path, init_checkpoint=pretrained, output_dir=run,
             num_train_epochs=20, **QUICKLY)  # fmt: skip
    assert json.loads((run / "results.json").read_text())["test"]["accuracy"] > 0.9
    assert (run / "export" / "1" / "saved_model.pb").is_file()
    assert "test accuracy" in charbert("report", str(run)).out


def test_a_new_data_set_is_a_task(charbert, extended, pretrained, tmp_path):
    lines = [
        f"{label} {text} {one} {other}"
        for one in FILLERS
        for other in FILLERS
        for label, text in (("urgent", "xxxx"), ("routine", "qq"))
    ]
    (tmp_path / "train.txt").write_text("\n".join(lines))
    charbert("finetune", "--nodo_export", task="triage", data_dir=tmp_path, init_checkpoint=pretrained,
             output_dir=tmp_path / "run", num_train_epochs=12, **QUICKLY)  # fmt: skip
    assert json.loads((tmp_path / "run" / "results.json").read_text())["dev"]["accuracy"] > 0.9


def test_the_modules_that_the_page_names_exist():
    prose = re.sub(r"Write `\S+`|```.*?```", "", PAGE, flags=re.DOTALL)
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", prose)
    assert len(paths) > 20
    assert [
        path for path in paths if not ((ROOT / path).exists() or (ROOT / "charbert_tf" / path).exists())
    ] == []
