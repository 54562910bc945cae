import bz2
import codecs
import gzip
import io
import lzma
import random
import tarfile

import pytest

from charbert_tf.errors import InputError
from charbert_tf.io import text
from charbert_tf.io.streams import files_under
from charbert_tf.io.text import read_lines, read_stream_lines

LINES = ["First line", "", "café “5 µg” €2", "last"]
TEXT = "\n".join(LINES) + "\n"
COMPRESSORS = [gzip.compress, bz2.compress, lambda data: lzma.compress(data, preset=0)]
each_compressor = pytest.mark.parametrize("compress", COMPRESSORS, ids=["gzip", "bz2", "xz"])


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "in.txt").write_bytes(data)
        return [line for _, line in read_lines(tmp_path / "in.txt")]

    return read


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_ends_give_the_same_lines(read, caplog, encoding, mark, end):
    assert read((mark + TEXT.replace("\n", end)).encode(encoding)) == LINES
    assert not caplog.records


def test_utf16_without_a_mark_need_not_be_latin(read):
    line = "这是一个中文句子，没有字节顺序标记。"
    assert read(f"{line}\n".encode("utf-16-le")) == [line]


@pytest.mark.parametrize("line", ["café\0", "\x1b[32mcafé\x1b[0m", "a,b\x1a", "“IRMÃ”"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_short_file_with_odd_characters_is_still_text(read, encoding, line):
    assert read(f"{line}\n".encode(encoding)) == [line]


def test_utf32_is_not_taken_for_utf16(read):
    assert read(TEXT.encode("utf-32")) == LINES


def test_lines_count_from_one_and_the_last_needs_no_end():
    assert list(read_stream_lines(io.BytesIO(b"a\r\n\nb"), "in")) == [(1, "a"), (2, ""), (3, "b")]


def test_unicode_separators_do_not_end_a_line(read):
    assert read("a\u2028b\x85c\x0cd\n".encode()) == ["a\u2028b\x85c\x0cd"]


def test_joined_files_lose_every_byte_order_mark(read):
    assert read(TEXT.encode("utf-8-sig") * 2) == LINES * 2


@pytest.mark.parametrize("ascii_lines", [0, 5000])
def test_windows_1252_is_read_with_one_notice(read, caplog, ascii_lines):
    assert read(b"plain\n" * ascii_lines + TEXT.encode("cp1252") * 2) == ["plain"] * ascii_lines + LINES * 2
    [notice] = caplog.messages
    assert f"in.txt is not UTF-8 (see line {ascii_lines + 3}): reading it as Windows-1252" in notice


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("é\nb\n".encode() + b"caf\xe9\n", 3),
        (b"a\ncaf\xe9\n" + "éé\n".encode(), 2),
        (b"a\ncaf\xe9 caf\xe9\n" + "é\n".encode(), 2),
        (b"a\n\xff" + "中文句子\n".encode(), 2),
        (b"a\ncaf\xe9\n" + "Привет\n".encode(), 2),
        (codecs.BOM_UTF8 + b"a\ncaf\xe9\n", 2),
        ("one\ntwo".encode("utf-16")[:-1], 2),
    ],
)
def test_mixed_or_damaged_encoding_names_the_line(read, data, line):
    with pytest.raises(InputError, match=rf"in.txt, line {line}: .*UTF"):
        read(data)


@each_compressor
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_compression_is_detected_from_the_content(read, compress, encoding):
    assert read(compress(TEXT.encode(encoding))) == LINES


@each_compressor
def test_every_part_of_a_multi_stream_file_is_read(read, compress):
    long = random.Random(0).randbytes(80_000).hex()
    parts = [compress(TEXT.encode()), compress(b""), compress(long.encode())]
    assert read(b"\0\0\0\0".join(parts) + b"\0\0\0\0") == [*LINES, long]


@each_compressor
@pytest.mark.parametrize("kept", [0.4, 0.99])
def test_a_cut_off_file_is_refused(read, compress, kept):
    packed = compress(random.Random(0).randbytes(500).hex().encode())
    with pytest.raises(InputError, match=r"in.txt: the file is cut off or damaged"):
        read(packed[: int(len(packed) * kept)])


@each_compressor
def test_a_damaged_later_part_is_not_taken_for_the_end(read, compress):
    packed = compress(TEXT.encode())
    with pytest.raises(InputError, match="cut off or damaged"):
        read(packed + b"?" + packed[1:])


@each_compressor
def test_a_file_compressed_twice_is_refused(read, compress):
    with pytest.raises(InputError, match="compressed twice"):
        read(gzip.compress(compress(b"short")))


@each_compressor
def test_a_pipe_is_read_and_left_open(compress):
    class Trickle(io.BytesIO):
        def read1(self, size):
            return self.read(1)

    stream = Trickle(compress(TEXT.encode()))
    assert [line for _, line in read_stream_lines(stream, "stdin")] == LINES
    assert not stream.closed


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"PK\x03\x04rest", "zip archive"),
        (b"%PDF-1.7", "PDF"),
        (b"\x28\xb5\x2f\xfdrest", "zstd"),
        (gzip.compress(tarfile.TarInfo("a.txt").tobuf()), "tar archive"),
        (random.Random(0).randbytes(2000), "binary file"),
    ],
    ids=["zip", "pdf", "zstd", "tar", "noise"],
)
def test_a_binary_file_is_refused_with_its_format(read, data, kind):
    with pytest.raises(InputError, match=f"in.txt: this is .*{kind}"):
        read(data)


def test_the_line_limit_is_exact(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 5)
    assert read(b"12345\r\n") == ["12345"]
    with pytest.raises(InputError, match="line 2: longer than the limit of 5"):
        read(b"1\n123456\n")


@pytest.mark.parametrize(("name", "cause"), [("absent", "no such file"), ("", "this is a folder")])
def test_a_wrong_path_is_named(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        list(read_lines(tmp_path / name))


def test_linked_folders_are_followed_but_not_in_cycles(tmp_path):
    top, elsewhere = tmp_path / "top", tmp_path / "elsewhere"
    for folder in (top, elsewhere):
        folder.mkdir()
        (folder / "a.txt").touch()
    (top / "link").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(top)
    assert list(files_under(top)) == [top / "a.txt", top / "link" / "a.txt"]


def test_a_folder_that_cannot_be_listed_is_named(tmp_path):
    with pytest.raises(InputError, match="gone: this folder cannot be listed"):
        list(files_under(tmp_path / "gone"))
