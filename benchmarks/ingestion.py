"""Ingestion's time and memory, at real size and at ten times that, and beside a Java parser."""

import json
import multiprocessing
import resource
import string
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.bench import corpus, print_table, scratch
from olai.corpus.ingest import ingest
from olai.corpus.packaged import jdk_sources
from olai.schemas.corpus import Corpus, Gutenberg, Java, Poems

COPIES = 10


def main() -> None:
    header = ["source", "MB of text", "documents", "seconds", "peak MB", "seconds when unchanged"]
    with scratch() as folder:
        print_table(header, _rows(folder))


def _rows(folder: Path) -> Iterator[list[str]]:
    book, jdk = corpus("gutenberg/shakespeare.zip"), jdk_sources()
    cases: list[tuple[str, Corpus, Callable[[], Path]]] = [
        ("Shakespeare", Gutenberg(kind="gutenberg"), lambda: book),
        ("Shakespeare × 10, one file", Gutenberg(kind="gutenberg"), lambda: _apart(_books, book, folder / "10.txt")),
        ("Tang poems × 100, JSON Lines", Poems(kind="poems"), lambda: _apart(_poems, 100, folder / "100.jsonl")),
        ("Tang poems × 1,000, JSON Lines", Poems(kind="poems"), lambda: _apart(_poems, 1000, folder / "1000.jsonl")),
        ("JDK src.zip", Java(kind="java"), lambda: jdk),
        ("JDK src.zip × 10, one zip", Java(kind="java"), lambda: _apart(_projects, jdk, folder / "10.zip")),
    ]
    for name, settings, make in cases:
        source = make()
        measured = _apart(_ingest, settings.model_copy(update={"sources": (str(source),)}), folder / "home")
        yield [name, _megabytes(source), *measured]
    yield ["JDK src.zip, only parsed, by tree-sitter", _megabytes(jdk), *_apart(_parse, jdk), ""]


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process, so that the peak of memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _ingest(settings: Corpus, home: Path) -> list[str]:
    started = time.perf_counter()
    documents = ingest(settings, home).manifest.size.documents
    made = time.perf_counter()
    ingest(settings, home)
    return [f"{documents:,}", f"{made - started:.2f}", _peak_megabytes(), f"{time.perf_counter() - made:.2f}"]


def _parse(jdk: Path) -> list[str]:
    import tree_sitter
    import tree_sitter_java

    parser, started = tree_sitter.Parser(tree_sitter.Language(tree_sitter_java.language())), time.perf_counter()
    with zipfile.ZipFile(jdk) as archive:
        files = sum(bool(parser.parse(archive.read(name))) for name in archive.namelist() if name.endswith(".java"))
    return [f"{files:,}", f"{time.perf_counter() - started:.2f}", _peak_megabytes()]


def _peak_megabytes() -> str:
    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e6:.0f}"


def _megabytes(source: Path) -> str:
    if source.suffix != ".zip":
        return f"{source.stat().st_size / 1e6:,.0f}"
    with zipfile.ZipFile(source) as archive:
        return f"{sum(info.file_size for info in archive.infolist()) / 1e6:,.0f}"


# Each copy differs from the others, so that none is dropped as a duplicate.


def _books(book: Path, to: Path) -> Path:
    letters = string.ascii_lowercase.encode()
    with zipfile.ZipFile(book) as archive, to.open("wb") as file:
        text = archive.read("shakespeare.txt")
        for shift in range(COPIES):  # the markers are in capitals, and stay
            file.write(text.translate(bytes.maketrans(letters, letters[shift:] + letters[:shift])))
    return to


def _poems(copies: int, to: Path) -> Path:
    records = json.loads(corpus("poems/tang300.json").read_bytes())
    with to.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            for record in records:
                print(
                    json.dumps(record | {"paragraphs": [*record["paragraphs"], str(copy)]}, ensure_ascii=False),
                    file=file,
                )
    return to


def _projects(jdk: Path, to: Path) -> Path:
    with zipfile.ZipFile(jdk) as archive, zipfile.ZipFile(to, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copies:
        for name in (name for name in archive.namelist() if name.endswith(".java")):
            source = archive.read(name)
            for copy in range(COPIES):
                copies.writestr(f"{copy}/{name}", source + b"\nclass Copy%d {}\n" % copy)
    return to


if __name__ == "__main__":
    main()
