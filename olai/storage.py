"""Publishing by rename, so that half-written files are never seen, even after a kill or a power cut.

Also the check of a SQLite database, which is the one kind of file that is changed in place.
"""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

_DRAFT_PREFIX = ".partial"


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """A free path at which the block makes a file or a folder. If it does so without error, that becomes `target`.

    A file replaces the old one. A folder raises `OSError` if another writer was first.
    """
    with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=target.parent) as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if draft.exists():
            sync(draft)
            draft.replace(target)
            _fsync(target.parent)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Lock a folder for publishing in it, and delete the drafts that killed writers have left there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(writers_lock(folder)):
            for draft in folder.glob(f"{_DRAFT_PREFIX}*"):
                shutil.rmtree(draft, ignore_errors=True)
            yield
    except OSError as error:
        problem = os.strerror(error.errno) if error.errno else error
        raise OSError(f"{folder} cannot be written: {problem}. Free some space, or move OLAI_HOME.") from error


def writers_lock(folder: Path) -> Path:
    return folder / ".lock"


def unpublish(folder: Path) -> None:
    """Delete a folder. It is renamed first, so that half of it is never taken for the whole."""
    shutil.rmtree(folder.rename(folder.with_name(f"{_DRAFT_PREFIX}{time.time_ns()}")))


def is_sound(database: Path, tables: Sequence[str] = ()) -> bool:
    """Whether SQLite finds the pages of these tables in order, or else of all."""
    listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            parts = [f"({name})" for (name,) in connection.execute(listing) if name in tables] or [""]
            return all(connection.execute(f"PRAGMA quick_check{part}").fetchone() == ("ok",) for part in parts)
    except sqlite3.OperationalError as error:
        raise OSError(f"{database} cannot be used: {error}.") from None
    except sqlite3.DatabaseError:
        return False


def sync(path: Path) -> None:
    """Write a file, or a folder and all in it, through to the disk."""
    for each in (*path.rglob("*"), path):
        _fsync(each)


def _fsync(path: Path) -> None:
    if os.name == "posix" or path.is_file():  # Windows cannot open a folder, and syncs only what is open for writing
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
