"""Every address here is a socket that the test itself opens on 127.0.0.1."""

import hashlib
import http.server
import io
import socket
import threading
import time
import zipfile

import pytest

from charbert_tf.data.corpora import ddi
from charbert_tf.data.split_files import DataFiles
from charbert_tf.errors import InputError
from charbert_tf.io import download

BODY = b"0123456789" * 20_000


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body[: self.server.sent])

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    return tmp_path / "charbert_tf"


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body, server.sent = 0, 200, BODY, None
        server.url = f"http://127.0.0.1:{server.server_port}/data.bin"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def fetch(server):
    sha256 = hashlib.sha256(BODY).hexdigest()
    return download.fetch(server.url, "data.bin", sha256=sha256, size=len(BODY), cure="pass --data_dir")


def test_a_file_is_downloaded_once(server, cache):
    assert fetch(server) == fetch(server) == cache / "data.bin"
    assert (cache / "data.bin").read_bytes() == BODY
    assert server.requests == 1


def test_a_damaged_copy_is_replaced_with_a_notice(server, caplog):
    fetch(server).write_bytes(b"damaged")
    assert fetch(server).read_bytes() == BODY
    assert "is damaged" in caplog.text


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"body": BODY[::-1]}, "SHA256 hash .* but got " + hashlib.sha256(BODY[::-1]).hexdigest()),
        ({"body": b"<html>Sign in</html>"}, "SHA256 hash"),
        ({"body": BODY * 2}, "longer than the expected 200,000 bytes"),
        ({"sent": 1000}, "1000 bytes read, 199000 more expected"),
        ({"status": 404, "body": b""}, "Not Found"),
    ],
    ids=["other", "portal", "long", "cut", "404"],
)
def test_a_failure_names_its_cause_and_caches_nothing(server, cache, fault, cause):
    vars(server).update(fault)
    with pytest.raises(InputError, match=f"{server.url}: .*{cause}.*pass --data_dir"):
        fetch(server)
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("listens", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_server_times_out_with_advice(monkeypatch, listens):
    assert download.TIMEOUT_SECONDS <= 10
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        monkeypatch.setattr(ddi, "CORPUS_URL", f"http://127.0.0.1:{port.getsockname()[1]}/corpus.zip")
        start = time.monotonic()
        with pytest.raises(InputError, match=r"cannot be downloaded .*--data_dir with DDICorpus.*`sample`"):
            ddi.read(DataFiles())
    assert time.monotonic() - start < 5


def test_ddi_is_downloaded_with_its_licence_and_read(server, cache, monkeypatch, caplog):
    caplog.set_level("INFO")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(
            "Test/a.xml",
            '<document><sentence text="A or B"><entity id="a" charOffset="0-0"/>'
            '<entity id="b" charOffset="5-5"/><pair id="p" e1="a" e2="b"/></sentence></document>',
        )
    server.body = packed.getvalue()
    monkeypatch.setattr(ddi, "CORPUS_URL", server.url)
    monkeypatch.setattr(ddi, "CORPUS_SHA256", hashlib.sha256(server.body).hexdigest())
    assert [example.text for example in ddi.read(DataFiles(), ddi.RELATIONS.labels).test] == [
        "@DRUG$ or @DRUG$"
    ]
    assert (cache / "DDICorpus-2013.zip").is_file()
    assert "CC BY-NC 4.0" in caplog.text
