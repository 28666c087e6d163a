import os
import threading
import time

import pytest

from olai.corpus import writers
from olai.corpus.reading import silent
from olai.corpus.writers import ingest_when_written
from olai.schemas.corpus import Text
from olai.schemas.errors import BadSource

LINES = [f"line {number}\n" for number in range(100)]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "QUIET_SECONDS", 0.05)
    (tmp_path / "texts").mkdir()
    return tmp_path / "texts" / "lines.txt"


def documents(source, notify=lambda note: None, progress=silent):
    corpus = Text(kind="text", layout="items", sources=[str(source)])
    return ingest_when_written(corpus, source.parent / "home", progress, notify).manifest.size.documents


@pytest.mark.parametrize("named", ["file", "folder"])
def test_a_file_that_is_being_rewritten_is_read_once_it_is_closed(file, named):
    told, found = threading.Event(), []
    reader = threading.Thread(
        target=lambda: found.append(documents(file if named == "file" else file.parent, lambda note: told.set()))
    )
    with file.open("w") as writer:
        writer.writelines(LINES[:68])
        writer.flush()
        reader.start()
        assert told.wait(30)
        writer.writelines(LINES[68:])
    reader.join()
    assert found == [100]


def test_a_file_that_changed_just_now_is_given_a_moment(file, monkeypatch):
    file.write_text("".join(LINES[:68]))
    monkeypatch.setattr(writers, "QUIET_SECONDS", 600)

    def finish(seconds):
        file.write_text("".join(LINES))
        os.utime(file, (0, 0))

    monkeypatch.setattr(time, "sleep", finish)
    assert documents(file) == 100


def test_a_file_that_changes_while_it_is_read_is_read_again(file):
    file.write_text("".join(LINES[:68]))

    def finish(*_):
        if len(file.read_text().splitlines()) < 100:
            file.write_text("".join(LINES))

    assert documents(file, progress=finish) == 100


def test_a_log_that_is_open_for_appending_is_read_but_a_rewrite_that_never_ends_is_not(file, monkeypatch):
    monkeypatch.setattr(writers, "MAX_WAIT_SECONDS", 0)
    with file.open("a") as log:
        print(*LINES, sep="", file=log, flush=True)
        assert documents(file) == 100
    with file.open("w"), pytest.raises(BadSource, match="still being written"):
        documents(file)
