import pytest

from data_prep.corpus_files import find_files


@pytest.fixture
def write(tmp_path):
    def write(data, name="corpus"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write


@pytest.fixture
def sample(shared_data):
    """The files of a real corpus, by its format."""
    return lambda name: find_files([str(shared_data / "corpus" / "formats" / name)])
