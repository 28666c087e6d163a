"""What `olai run` makes of small corpora with its defaults, and what their samples are like."""

import json
import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks import commands
from benchmarks.bench import corpus, print_table, scratch
from benchmarks.growing import books
from benchmarks.novel import NOVEL

CHARACTERS, LATER_CHARACTERS = 150_000, 30_000
SAMPLES = 100
_WORD = re.compile(r"[a-z]+")
_LOOP = re.compile(r" (\w.{3,79}?)\1\1")  # in words joined by spaces
_SENTENCE_END = re.compile(r"[.!?][\"'”’)_]*\Z")


def opening_of_novel() -> tuple[str, str]:
    """Its start, and the text after that."""
    text = books(NOVEL)
    cut = text.index("\n\n", CHARACTERS)
    return text[:cut], text[cut : cut + LATER_CHARACTERS]


def run(home: Path, source: Path, *options: str) -> tuple[list[str], list[str]]:
    """The first columns of its row, and the champion's samples."""
    measured = commands.olai(home, "run", "--source", source, "--name", name := source.stem, *options, "--json")
    outcome = json.loads(measured.output)
    champion = next(each["name"] for each in outcome["variants"] if each["version"] == outcome["champion"])
    written = json.loads(commands.olai(home, "generate", name, "-n", SAMPLES, "--seed", 0, "--json").output)
    return [source.name, f"{measured.seconds:.0f}", champion], [sample["text"] for sample in written["samples"]]


def real_words(texts: list[str], source: Path) -> str:
    """Those of the corpus, and those that the English books have at least twice."""
    with tarfile.open(corpus("english/books.tar.xz")) as archive:
        read = (file.read().decode().lower() for each in archive if (file := archive.extractfile(each)))
        counts = Counter(word for text in read for word in _WORD.findall(text))
    own = set(_WORD.findall(source.read_text("utf-8").lower()))
    words = [word for text in texts for word in _WORD.findall(text.lower())]
    return f"{fmean(word in own or counts[word] > 1 for word in words):.1%} real words"


def loops(texts: list[str]) -> str:
    joined = (" ".join(["", *re.findall(r"\w+", text.lower()), ""]) for text in texts)
    return f"{sum(bool(_LOOP.search(text)) for text in joined)} loop"


def has_one_line_length(poem: str) -> bool:
    return {len(line) for line in re.findall(r"\w+", poem)} in ({5}, {7})


def rows() -> Iterator[list[str]]:
    with scratch() as home:
        for file, text in zip(files := (home / "novel.txt", home / "later.txt"), opening_of_novel(), strict=True):
            file.write_text(text, "utf-8")
        row, texts = run(home, files[0])
        bits = json.loads(commands.olai(home, "score", "novel", files[1], "--json").output)["bits_per_byte"]
        ended = f"{sum(bool(_SENTENCE_END.search(text)) for text in texts)} end a sentence"
        yield [*row, f"{real_words(texts, files[0])}, {loops(texts)}, {ended}; {bits:.3f} bits per byte on later text"]
        row, texts = run(home, source := corpus("poems/blake.json"))
        yield [*row, f"{real_words(texts, source)}, {loops(texts)}"]
        row, texts = run(home, corpus("poems/tang300.json"))
        yield [*row, f"{sum(map(has_one_line_length, texts))} have lines of only five or only seven characters"]


def main() -> None:
    print_table(("corpus", "seconds of the whole run", "champion", f"of {SAMPLES} samples"), rows())


if __name__ == "__main__":
    main()
