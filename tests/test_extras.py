"""What a user sees who has not installed an extra."""

import importlib
import sys

import pyarrow
import pyarrow.parquet
import pytest


def test_a_corpus_that_needs_an_extra_is_not_skipped_as_broken(charbert, corpus, tmp_path, monkeypatch):
    pyarrow.parquet.write_table(pyarrow.table({"text": ["It hurts."]}), table := tmp_path / "more.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    flags = {"input_file": f"{corpus},{table}", "output_dir": tmp_path / "records"}
    refused = charbert("prepare", "--skip_broken_files", ok=False, **flags)
    assert refused.err.endswith("pip install 'charbert-tf[parquet]'\n")


def test_an_export_that_needs_an_extra_leaves_nothing(charbert, pretrained, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    flags = {"init_checkpoint": pretrained, "format": "onnx", "output_dir": tmp_path / "served"}
    assert "charbert-tf[onnx]" in charbert("export", ok=False, **flags).err
    assert not list(tmp_path.iterdir())


def test_a_module_that_needs_an_extra_raises_an_import_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "apache_beam.ml.inference.base", None)
    monkeypatch.delitem(sys.modules, "charbert_tf.beam", raising=False)
    with pytest.raises(ImportError, match=r"charbert-tf\[beam\]"):
        importlib.import_module("charbert_tf.beam")
