import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from olai.corpus import download, limits
from olai.schemas.corpus import Text
from tests.corpus.samples import prose


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, fault = self.server.text.encode(), self.server.faults.pop(0) if self.server.faults else None
        tag = f'"{hashlib.sha256(body).hexdigest()}"'
        status = fault if isinstance(fault, int) else 304 if self.headers["If-None-Match"] == tag else 200
        self.server.seen.append((status, self.path, self.headers["Authorization"]))
        self.send_response(status)
        self.send_header("ETag", tag)
        self.send_header("Location", "/moved.txt")
        self.send_header("Content-Length", str(len(body) if status == 200 else 0))
        self.end_headers()
        if status == 200:
            self.wfile.write(body[:100] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "RETRY_DELAYS_SECONDS", (0, 0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.text, running.faults, running.seen = prose(), [], []
        running.url = f"http://127.0.0.1:{running.server_port}/my%20book.txt"
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield running
        running.shutdown()


def statuses(server):
    return [status for status, *_ in server.seen]


def test_a_download_is_cached_and_a_change_is_noticed(read, server):
    doing = set()
    assert read("text", server.url, progress=lambda what, *_: doing.add(what)).text == prose()
    assert read("text", server.url).text == prose()
    server.text = prose(seed=1)
    assert read("text", server.url).text == prose(seed=1)
    assert (statuses(server), doing) == ([200, 304, 200], {"Downloading", "Reading"})


def test_passing_faults_are_retried_and_redirects_followed(read, server):
    server.faults = [503, "cut", 302]
    assert read("text", server.url).text == prose()


def test_a_damaged_copy_is_fetched_again(read, server, home):
    read("text", server.url)
    next(home.glob("downloads/*.txt")).write_text("damage")
    assert read("text", server.url).text == prose()


@pytest.mark.parametrize(("faults", "cause"), [([404], "404 Not Found"), ([500] * 4, "500"), (["cut"] * 4, "broke")])
def test_a_lasting_fault_is_an_error(refused, server, home, faults, cause):
    server.faults = list(faults)
    assert cause in refused("text", server.url)
    assert len(server.seen) == len(faults)
    assert [path.name for path in (home / "downloads").iterdir()] in ([], [".lock"])


def test_a_source_that_is_gone_is_an_error_that_names_the_old_copy(read, refused, server):
    read("text", server.url)
    server.faults = [410]
    copy = refused("text", server.url).rpartition("--source ")[2].removesuffix(".")
    assert read("text", copy).text == prose()


def test_a_pinned_hash_is_checked_and_spares_the_network(read, refused, server):
    assert "has the sha256" in refused("text", f"{server.url}#sha256={'0' * 64}")
    assert "malformed" in refused("text", f"{server.url}#sha256=abc")
    pinned = f"{server.url}#sha256={hashlib.sha256(prose().encode()).hexdigest()}"
    assert read("text", pinned) == read("text", pinned)
    assert statuses(server) == [200, 200]


def test_a_download_past_the_limit_is_refused(refused, server, monkeypatch):
    monkeypatch.setattr(limits, "DOWNLOAD", limits.DOWNLOAD._replace(maximum=1000))
    assert "limit of 1,000 bytes" in refused("text", server.url)


def test_secrets_are_sent_but_never_stored_or_shown(read, refused, server, home, caplog):
    caplog.set_level("DEBUG")
    url = server.url.replace("//", "//me:hush@") + "?token=hush"
    read("text", url)
    assert server.seen == [(200, "/my%20book.txt?token=hush", "Basic bWU6aHVzaA==")]
    assert not any(b"hush" in bytes(file) + file.read_bytes() for file in home.rglob("*") if file.is_file())
    server.faults = [403]
    assert "hush" not in refused("text", url) + Text(kind="text", sources=[url]).model_dump_json()
    assert "hush" not in refused("text", url.replace("http", "ftp")) + caplog.text
