"""Publishing by rename, so that half-done work is never seen."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from olai.schemas.dataset import DOCUMENTS_FILE, MANIFEST_FILE


@contextmanager
def workspace(shelf: Path) -> Iterator[Path]:
    """An empty folder on the shelf, for one writer at a time. What a killed writer left there is cleared."""
    partial = shelf / ".partial"
    try:
        shelf.mkdir(parents=True, exist_ok=True)
        with FileLock(shelf / ".lock"):
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                yield partial
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        problem = os.strerror(error.errno) if error.errno else error
        raise OSError(f"{shelf} cannot be written: {problem}. Free some space, or move OLAI_HOME.") from error


def is_published(dataset: Path) -> bool:
    """False too for one that was half deleted, which is then made again."""
    return (dataset / MANIFEST_FILE).is_file() and (dataset / DOCUMENTS_FILE).is_file()


def publish(target: Path, fill: Callable[[Path], None]) -> None:
    """Have `fill` make the dataset `target`, unless another process makes it first."""
    with workspace(target.parent) as partial:
        if not is_published(target):
            shutil.rmtree(target, ignore_errors=True)
            fill(partial)
            for file in partial.iterdir():
                flush(file)
            partial.rename(target)


def flush(file: Path) -> None:
    """Without this, a power cut could leave a published name on empty files."""
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())
