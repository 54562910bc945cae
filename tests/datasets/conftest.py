import pytest

from charbert_tf.datasets import ddi


@pytest.fixture(autouse=True)
def never_download(monkeypatch):
    def refuse(url, *args, **kwargs):
        pytest.fail(f"a test asked for {url}")

    monkeypatch.setattr(ddi, "fetch", refuse)
