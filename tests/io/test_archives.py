import gzip
import io
import tarfile
import zipfile
from contextlib import nullcontext

import pytest

from charbert_tf.errors import InputError
from charbert_tf.io.archives import members_of
from data_prep.corpus_files import texts_in


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def huge_tar():
    header = tarfile.TarInfo("backup.bin")
    header.size = 10**12
    return header.tobuf()


UNREADABLE = {
    "cut.zip": zipped({"a.txt": "A"})[:40],
    "huge.tar": huge_tar(),
    "deep.zip": zipped({"b.txt": "B", "b.zip": zipped({"c.zip": zipped({"a.txt": "A"})})}),
}


@pytest.fixture
def read(tmp_path):
    """Writes {name: bytes} into a folder, and returns {name: first line} for the .txt files found in it."""

    def read(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
        members = members_of(tmp_path, lambda name: name.endswith(".txt"))
        return {str(member.inner): next(member.lines())[1] for member in members}

    return read


def test_a_partly_unpacked_corpus_is_read_once_and_whole(read, caplog):
    inner = {"train.zip": zipped({"train/a.txt": "A"}), "test.zip": zipped({"a.txt": "T", "._a.txt": ""})}
    found = read({"all.zip": zipped(inner), "train/a.txt": b"A"})
    assert found == {"all.zip/test.zip/a.txt": "T", "train/a.txt": "A"}
    assert not caplog.records


def test_an_edited_file_wins_over_its_archived_copy(read, caplog):
    assert read({"old.zip": zipped({"train/a.txt": "A"}), "train/a.txt": b"New"}) == {"train/a.txt": "New"}
    assert "old.zip: files that differ from their unpacked copies" in caplog.text


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_archive_beside_unpacked_files_is_skipped_with_a_warning(read, caplog, name):
    found = read({name: UNREADABLE[name], "a.txt": b"A", "test.zip": zipped({"t.txt": "T"})})
    assert found == {"a.txt": "A", "test.zip/t.txt": "T"}
    [warning] = caplog.messages
    assert name in warning


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_archive_is_refused_if_nothing_is_unpacked(read, name):
    with pytest.raises(InputError, match=name):
        read({name: UNREADABLE[name], "Readme.pdf": b"%PDF-1.7", "test.zip": zipped({"t.txt": "T"})})


def test_a_corpus_compressed_twice_is_refused(tmp_path):
    (path := tmp_path / "corpus.gz").write_bytes(gzip.compress(gzip.compress(b"Some text.")))
    with pytest.raises(InputError, match=r"corpus\.gz: this is compressed twice"):
        [list(text.lines) for text in texts_in(path, {}, nullcontext)]
