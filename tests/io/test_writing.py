import errno
import fcntl
import os

import pytest

from charbert_tf.io.writing import FolderInUse, locked


def test_a_locked_folder_names_its_owner_until_it_is_released(tmp_path):
    with locked(tmp_path):
        for _ in range(2):  # a refused attempt must not erase the owner
            with pytest.raises(FolderInUse, match=f"in use by process {os.getpid()}"), locked(tmp_path):
                pass
    with locked(tmp_path):
        pass


def test_a_new_folder_that_stays_empty_is_removed(tmp_path):
    with locked(tmp_path / "new"):
        pass
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_gives_a_warning(tmp_path, monkeypatch, caplog, number):
    def no_locks(*args):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    with locked(tmp_path):
        assert "cannot be locked" in caplog.text
