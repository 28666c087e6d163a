"""Ingestion's time and memory, at real size and at ten times that, and beside a Java parser."""

import json
import multiprocessing
import re
import resource
import string
import sys
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.bench import corpus, print_table, scratch
from olai.corpus.archives import zstd
from olai.corpus.ingest import ingest
from olai.corpus.packaged import jdk_sources
from olai.schemas.corpus import Code, Corpus, Gutenberg, Java, Poems, Text

COPIES = 10


def main() -> None:
    header = ["source", "MB", "documents", "seconds", "peak MB", "seconds when unchanged"]
    with scratch() as folder:
        print_table(header, _rows(folder))


def _rows(folder: Path) -> Iterator[list[str]]:
    book, jdk = corpus("gutenberg/shakespeare.zip"), jdk_sources()
    cases: list[tuple[str, Corpus, Callable[[], Path]]] = [
        ("Shakespeare", Gutenberg(kind="gutenberg"), lambda: book),
        ("Shakespeare × 10, one file", Gutenberg(kind="gutenberg"), lambda: _apart(_books, book, folder / "10.txt")),
        *(
            (
                f"Tang poems × {copies:,}, {ending}",
                Poems(kind="poems"),
                partial(_apart, _poems, copies, folder / f"a{ending}"),
            )
            for ending in (".jsonl", ".jsonl.zst", ".csv", ".parquet", ".xlsx")
            for copies in (100, 1000)
        ),
        *(
            (
                f"Shakespeare's lines × {copies}, {name}",
                Text(kind="text"),
                partial(_apart, _lines, book, copies, folder / name),
            )
            for name in ("list.txt", "film.srt", "tweets.js")
            for copies in (1, COPIES)
        ),
        ("JDK src.zip", Java(kind="java"), lambda: jdk),
        ("JDK src.zip, as code", Code(kind="code"), lambda: jdk),
        ("JDK src.zip × 10, one zip", Java(kind="java"), lambda: _apart(_projects, jdk, folder / "10.zip")),
        ("JDK src.zip × 10, as code", Code(kind="code"), lambda: folder / "10.zip"),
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
    import pandas as pd

    poems = json.loads(corpus("poems/tang300.json").read_bytes())
    records = (poem | {"paragraphs": [*poem["paragraphs"], str(copy)]} for copy in range(copies) for poem in poems)
    if ".jsonl" in to.suffixes:
        with (zstd.open if to.suffix == ".zst" else open)(to, "wt", encoding="utf-8") as file:
            for record in records:
                # Without an id of their own, the copies would pack past the limit.
                print(json.dumps(record | {"id": str(uuid.uuid4())}, ensure_ascii=False), file=file)
        return to
    table = pd.DataFrame([(r["author"], r["title"], "\n".join(r["paragraphs"])) for r in records])
    save = {".csv": "to_csv", ".parquet": "to_parquet", ".xlsx": "to_excel"}[to.suffix]
    getattr(table.set_axis(["author", "title", "poem"], axis="columns"), save)(to, index=False)
    return to


def _lines(book: Path, copies: int, to: Path) -> Path:
    with zipfile.ZipFile(book) as archive:
        words = [re.findall(r"\w+", line) for line in archive.read("shakespeare.txt").decode().splitlines()]
    distinct = list(dict.fromkeys(" ".join(line[:6]) for line in words[3000:] if len(line) > 3))
    lines = [f"{line} {copy}" for copy in range(copies) for line in distinct]
    with to.open("w", encoding="utf-8") as file:
        if to.suffix == ".js":
            file.write("window.YTD.tweets.part0 = ")
            json.dump([{"tweet": {"id": str(n), "full_text": line}} for n, line in enumerate(lines)], file, indent=2)
        else:
            form = "{0}\n00:00:01,000 --> 00:00:02,000\n{1}\n\n" if to.suffix == ".srt" else "{1}\n"
            file.writelines(form.format(*numbered) for numbered in enumerate(lines, 1))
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
