import errno
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from olai.corpus.dataset import Dataset
from olai.corpus.readers import text
from olai.schemas.dataset import DOCUMENTS
from tests.corpus.samples import prose

# A script as a user would write it: with no `__main__` guard.
SCRIPT = """
import os, signal, sys
from pathlib import Path
from olai.corpus.ingest import ingest
from olai.schemas.corpus import Text
kill = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
print(ingest(Text(kind="text", sources=[sys.argv[1]]), Path(sys.argv[2]), kill if sys.argv[3:] else None).path.name)
assert not {"prefect", "mlflow", "pandas", "rich"} & sys.modules.keys()
"""


@pytest.fixture
def book(save):
    return save("a.txt", prose())


def folders(home):
    return [path.name for path in (home / "datasets").iterdir() if path.is_dir()]


def test_a_dataset_is_parquet_with_a_manifest_and_survives_a_move(read, book, home):
    result = read("text", book)
    dataset = Dataset(home.rename(home.with_name("moved")) / "datasets" / result.manifest.name)
    assert pq.read_table(dataset.path).schema == DOCUMENTS
    assert result.columns["position"] == list(range(len(result.texts)))
    assert dataset.first().text == result.texts[0]
    for split, size in dataset.manifest.splits.items():
        assert sum(len(document.text) for document in dataset.documents(split)) == size.characters > 0
    assert str(book.parent) not in dataset.manifest.model_dump_json()


def test_rare_characters_are_recorded(read, save):
    assert read("text", save("a.txt", prose() + "§¶¶")).manifest.rare_characters == {"§": 1, "¶": 2}


def test_the_name_follows_bytes_and_settings_but_not_paths(read, book, save):
    name = read("text", book).manifest.name
    assert read("text", save("elsewhere/b.txt", prose())).manifest.name == name
    assert read("text", book, test=0.2).manifest.name != name
    assert read("text", save("a.txt", prose().replace("a", "b", 1))).manifest.name != name


def test_an_unchanged_source_is_not_parsed_again(read, book, monkeypatch):
    first = read("text", book)
    monkeypatch.delattr(text, "read")
    assert read("text", book) == first


def test_a_half_deleted_dataset_is_made_again(read, book, home):
    first = read("text", book)
    next(home.glob("datasets/*/*.parquet")).unlink()
    assert read("text", book) == first


def test_progress_runs_up_to_the_sources_size(read, book):
    calls = []
    read("text", book, progress=lambda *call: calls.append(call))
    assert calls[-1] == ("Reading", book.stat().st_size, book.stat().st_size)


def test_a_source_that_changes_while_it_is_read_is_refused(refused, book):
    assert "changed while" in refused("text", book, progress=lambda *_: os.utime(book, (1, 1)))


def test_a_full_disk_leaves_nothing(read, book, home, monkeypatch):
    def fill(rows, folder, notes):
        shutil.copy(book, folder)
        raise OSError(errno.ENOSPC, "write")

    monkeypatch.setattr("olai.corpus.ingest.write_documents", fill)
    with pytest.raises(OSError, match="No space left on device"):
        read("text", book)
    assert folders(home) == []


def test_what_a_killed_run_left_is_cleared_by_runs_that_race(read, book, home):
    command = [sys.executable, "-c", SCRIPT, book, home]
    assert subprocess.run([*command, "kill"], check=False).returncode == -signal.SIGKILL
    assert [name[:8] for name in folders(home)] == [".partial"]
    with ThreadPoolExecutor(4) as pool:
        processes = [pool.submit(subprocess.check_output, command, text=True) for _ in range(2)]
        threads = [pool.submit(read, "text", book) for _ in range(2)]
    names = {each.result().strip() for each in processes} | {each.result().manifest.name for each in threads}
    assert folders(home) == list(names)
    assert threads[0].result().text == prose()
