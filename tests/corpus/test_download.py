import gzip
import hashlib
import os
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import version

import pytest

from olai.corpus import download, limits
from olai.schemas.corpus import Text
from tests.corpus.samples import prose


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        body, fault = server.text.encode(), server.faults.pop(0) if server.faults else None
        tag = server.tag or f'"{hashlib.sha256(body).hexdigest()}"'
        status = fault if isinstance(fault, int) else 304 if self.headers["If-None-Match"] == tag else 200
        server.seen.append((status, self.path, self.headers["Authorization"]))
        server.agent = self.headers["User-Agent"]
        self.send_response(status)
        if fault in ("gzip", "cut gzip"):
            body = gzip.compress(body)[: -100 if fault == "cut gzip" else None]
            self.send_header("Content-Encoding", "gzip")
        self.send_header("ETag", tag)
        self.send_header("Location", server.location)
        self.send_header("Retry-After", server.retry_after)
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
        running.tag, running.location, running.retry_after = None, "/moved.txt", ""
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
    server.faults = [503, "cut", "cut gzip", 302, "gzip"]
    assert read("text", server.url).text == prose()


def test_a_damaged_copy_is_fetched_again(read, server, home):
    read("text", server.url)
    next(home.glob("downloads/*.txt")).write_text("damage")
    assert read("text", server.url).text == prose()


def test_an_address_that_now_leads_elsewhere_is_fetched_again(read, server):
    server.tag, server.faults = '"1"', [302, None, 302]
    assert read("text", server.url).text == read("text", server.url).text == prose()
    server.text, server.location, server.faults = prose(seed=1), "/edition-2.txt", [302, None, 302]
    assert read("text", server.url).text == prose(seed=1)
    assert statuses(server) == [302, 200, 302, 304, 302, 304, 302, 200]


def test_the_wait_that_a_server_asks_for_is_kept_or_reported(read, refused, server, monkeypatch):
    monkeypatch.setattr("time.sleep", (waits := []).append)
    server.faults, server.retry_after = [429], "7"
    assert (read("text", server.url).text, waits) == (prose(), [7])
    server.faults, server.retry_after = [503], "Fri, 31 Dec 2100 23:59:59 GMT"
    assert "asks for a wait of" in refused("text", server.url)
    assert (statuses(server), server.agent) == ([429, 200, 503], f"olai/{version('olai')}")


def test_project_gutenberg_is_asked_once_a_month(read, server, home, monkeypatch):
    assert download.SELDOM_VISITED.match("https://www.gutenberg.org/cache/epub/100/pg100.txt")
    monkeypatch.setattr(download, "SELDOM_VISITED", re.compile("http://127"))
    assert read("text", server.url) == read("text", server.url)
    os.utime(next(home.glob("downloads/*.receipt")), (1, 1))
    assert read("text", server.url) == read("text", server.url)
    assert statuses(server) == [200, 304]


@pytest.mark.parametrize(
    ("faults", "cause"),
    [([404], "404 Not Found"), ([500] * 4, "500"), (["cut"] * 4, "broke"), (["cut gzip"] * 4, "broke")],
)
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
    assert "hush" not in refused("text", url.replace("http", "nonesuch")) + caplog.text


def test_a_file_folder_or_glob_in_s3_is_cached_and_a_change_is_noticed(read, refused, bucket):
    for key, text in {
        "a/2.txt": prose(),
        "a/10.txt": prose(seed=1),
        "a/cover.png": "x",
        "a/": "",
        "ab.txt": "x",
    }.items():
        bucket.put_object(Key=key, Body=text.encode())
    url, doing = f"s3://{bucket.name}/a", set()
    assert read("text", f"{url}/2.txt").text == prose()
    assert read("text", url).manifest.dropped == {"other kind of file": 1}
    assert read("text", f"{url}/*.txt").text == prose() + prose(seed=1)
    assert read("text", url, progress=lambda what, *_: doing.add(what)).text == prose() + prose(seed=1)
    assert not doing
    bucket.put_object(Key="a/2.txt", Body=prose(seed=2).encode())
    assert read("text", url).text == prose(seed=2) + prose(seed=1)
    assert "does not exist" in refused("text", f"{url}/3.txt")


def test_a_public_bucket_needs_no_credentials(read, refused, bucket, monkeypatch):
    bucket.put_object(Key="open.txt", Body=prose().encode(), ACL="public-read")
    bucket.put_object(Key="closed.txt", Body=prose().encode())
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert read("text", f"s3://{bucket.name}/open.txt").text == prose()
    assert "access is denied" in refused("text", f"s3://{bucket.name}/closed.txt")


def test_without_fsspec_the_extra_is_named(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "`remote` extra" in refused("text", "s3://bucket/a.txt")
