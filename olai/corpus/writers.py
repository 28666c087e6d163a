"""Waiting for whatever is writing a source, so that half a file is not taken for the corpus."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from olai.corpus.dataset import Dataset
from olai.corpus.ingest import ingest
from olai.corpus.readers import reader_for
from olai.corpus.reading import OnProgress
from olai.corpus.sources import local_files
from olai.schemas.corpus import Corpus
from olai.schemas.errors import BadSource, SourceChanged

QUIET_SECONDS = 2.0  # since a file last changed
OPEN_QUIET_SECONDS = 60.0  # the same, while a process has it open to rewrite it. One that appends leaves it whole
MAX_WAIT_SECONDS = 600.0
_POLL_SECONDS = 0.25


def ingest_when_written(corpus: Corpus, store: Path, progress: OnProgress, notify: Callable[[str], None]) -> Dataset:
    """A file that grows without a pause, as a busy log does, is read as it is once the time is up."""
    started, told = time.monotonic(), False
    while True:
        is_late = (waited := time.monotonic() - started) > MAX_WAIT_SECONDS
        changed = _seconds_since_changes(corpus, store)
        rewritten = _open_for_rewriting({file for file, age in changed.items() if age < OPEN_QUIET_SECONDS})
        if rewritten and is_late:
            raise BadSource(f"{rewritten} is still being written after {waited / 60:.0f} minutes. Run again later.")
        busy = rewritten or next((file for file, age in changed.items() if age < QUIET_SECONDS), None)
        if busy and not is_late:
            if waited > QUIET_SECONDS and not told:
                notify(f"{busy} is being written. Waiting for that to end.")
                told = True
            time.sleep(_POLL_SECONDS)
            continue
        try:
            return ingest(corpus, store, progress)
        except SourceChanged:
            if is_late:
                raise


def _seconds_since_changes(corpus: Corpus, store: Path) -> dict[Path, float]:
    ages = {}
    for source in corpus.all_sources:
        for file in local_files(source, store, reader_for(corpus.kind).wanted):
            with suppress(OSError):
                ages[file] = abs(time.time() - file.stat().st_mtime)  # a file server's clock may be ahead
    return ages


def _open_for_rewriting(files: set[Path]) -> Path | None:
    """It sees the processes that this user may look into."""
    real = {str(file.resolve()): file for file in files}
    for process in psutil.process_iter(["open_files"]) if files else ():
        for opened in process.info["open_files"] or ():
            if opened.path in real and getattr(opened, "mode", "r") in ("w", "r+"):  # only Linux tells the mode
                return real[opened.path]
    return None
