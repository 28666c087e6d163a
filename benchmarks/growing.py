"""Sources that grow night by night, and the ways in which a night goes wrong."""

import random
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import corpus

# Percent, for each night after the first. Together they make the corpus seven times as large.
GROWTH = (2, 0, 5, 1, 10, 3, 50, 1, 0, 5, 2, 20, 3, 1, 10, 0, 5, 30, 2, 3, 1, 10, 5, 0, 20, 2, 3, 10, 5, 1)
LATER_CHARACTERS = 60_000

ERROR_PAGE = """<!DOCTYPE html>
<html>
<head><title>503 Service Unavailable</title></head>
<body>
<h1>Service Unavailable</h1>
<p>The server cannot answer just now. Please try again later.</p>
</body>
</html>
"""


@dataclass(frozen=True)
class Growing:
    """A source that holds the first so many parts: paragraphs, lines or files."""

    recipe: str
    parts: Sequence[str]
    first_characters: int
    separator: str | None = None
    """Between the parts in one file. With none, each is a file."""

    def counts(self) -> list[int]:
        """How many parts there are on each night, from the first."""
        counts, count, size, wanted = [], 0, 0, float(self.first_characters)
        for percent in (0, *GROWTH):
            wanted *= 1 + percent / 100
            while size + len(self.parts[count]) / 2 < wanted:
                count, size = count + 1, size + len(self.parts[count])
            counts.append(count)
        return counts

    def later(self) -> list[str]:
        """Documents from after the last night."""
        parts, size = [], 0
        for part in self.parts[self.counts()[-1] :]:
            if size < LATER_CHARACTERS:
                parts.append(part)
                size += len(part)
        return parts

    def write(self, parts: Sequence[str], folder: Path) -> Path:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if self.separator is None:
            for number, part in enumerate(parts):
                (folder / f"File{number}.java").write_text(part, "utf-8", "surrogateescape")
            return folder
        (file := folder / "text.txt").write_text(self.separator.join([*parts, ""]), "utf-8", "surrogateescape")
        return file


def books(*names: str) -> str:
    with tarfile.open(corpus("english/books.tar.xz")) as archive:
        files = [archive.extractfile(f"english/{name}.txt") for name in names]
        return "\n\n".join(file.read().decode("utf-8-sig").replace("\r", "") for file in files if file)


def prose(*names: str) -> Growing:
    return Growing("text", [line for line in books(*names).split("\n") if line.strip()], 100_000, "\n")


def words(*names: str) -> Growing:
    found = sorted(set(re.findall(r"\b[a-z]{3,}\b", books(*names))))
    return Growing("text", random.Random(0).sample(found, len(found)), 15_000, "\n")


def code(archive: Path, within: str = "") -> Growing:
    """Files without their comments, as the reader takes them, so that growth is in what is trained on."""
    from olai.corpus.readers.java import clean
    from olai.schemas.corpus import Java

    with zipfile.ZipFile(archive) as opened:
        names = [name for name in sorted(opened.namelist()) if re.search(rf"{within}.*/[A-Z]\w*\.java$", name)]
        files = [
            clean(opened.read(name).decode("latin-1").replace("\r", ""), name, Java(kind="java")) for name in names
        ]
    texts = [file.text for file in files if len(file.text) < 20_000]  # or one file would be weeks of growth
    return Growing("java", random.Random(0).sample(texts, len(texts)), 80_000)


def _mojibake(parts: Sequence[str]) -> list[str]:
    """The last fifth gets accents and curly quotes, and is then read in the wrong encoding."""
    kept = len(parts) * 4 // 5
    accented = (re.sub(r"e\b", "é", part).replace("'", "’") for part in parts[kept:])
    return [*parts[:kept], *(part.encode().decode("latin-1") for part in accented)]


def _junk() -> str:
    return random.Random(0).randbytes(20_000).decode("utf-8", "surrogateescape")


def _one_line(parts: Sequence[str]) -> list[str]:
    line = "connection lost, retrying"
    if "class " in parts[0] or "interface " in parts[0]:
        return [*parts, "class Log {\n" + f'    log("{line}");\n' * 3000 + "}\n"]
    return [*parts, *[line] * max(len(parts), 3000)]


# What each makes of a night's parts.
FAULTS: dict[str, Callable[[Sequence[str]], Sequence[str]]] = {
    "binary junk": lambda parts: [*parts[:-1], parts[-1] + _junk()],
    "an HTML error page": lambda parts: [*parts[:-1], f"{parts[-1]}\n{ERROR_PAGE}"],
    "mojibake": _mojibake,
    "half gone": lambda parts: parts[: len(parts) // 2],
    "one line repeated": _one_line,
}
