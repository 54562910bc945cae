import functools

import pytest

from charbert_tf.data.corpora import ddi
from charbert_tf.data.split_files import DataFiles


@pytest.fixture(autouse=True)
def never_download(monkeypatch):
    def refuse(url, *args, **kwargs):
        pytest.fail(f"a test asked for {url}")

    monkeypatch.setattr(ddi, "fetch", refuse)


@pytest.fixture(scope="session")
def public(shared_data):
    """Reads a public data set, once for all tests."""
    return functools.cache(lambda reader, name: reader(DataFiles(data_dir=str(shared_data / name))))


@pytest.fixture
def folder(tmp_path, caplog):
    """Writes {name: text} and returns the DataFiles that point at it."""
    caplog.set_level("INFO")

    def folder(files, **flags):
        for name, text in files.items():
            path = tmp_path / "data" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return DataFiles(**{"data_dir": str(tmp_path / "data"), **flags})

    return folder
