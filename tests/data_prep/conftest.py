import pytest


@pytest.fixture
def write(tmp_path):
    def write(data, name="corpus"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return write
