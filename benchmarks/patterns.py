"""What a pattern and `--unique` cost, on a list of the names in the English books."""

import json
import re
import tarfile
from collections.abc import Iterator
from statistics import median

import olai
from benchmarks import commands
from benchmarks.bench import build, corpus, print_table, scratch
from olai.corpus.ingest import ingest

PATTERN, SAMPLES, ROUNDS = "k[a-z]{4,7}", 500, 5


def names() -> list[str]:
    """The words that have a capital wherever they stand."""
    with tarfile.open(corpus("english/books.tar.xz")) as archive:
        texts = (file.read().decode() for each in archive if (file := archive.extractfile(each)))
        words = {word for text in texts for word in re.findall(r"\b[A-Za-z][a-z]{2,11}\b", text)}
    return sorted({word.lower() for word in words} - words)


def rows() -> Iterator[tuple[object, ...]]:
    with scratch() as home:
        (source := home / "names.txt").write_text("\n".join(listed := names()))
        recipe, known = olai.load_recipe("text", source), set(listed)
        dataset = ingest(recipe.corpus, home)
        trained_on = {document.text for document in dataset.documents("train")}
        for variant in ("tuned", "mixed"):
            folder = build(recipe, variant, dataset, home).path
            for options in ((), ("--pattern", PATTERN, "--unique")):
                runs = [
                    commands.olai(home, "generate", folder, "-n", SAMPLES, "--seed", seed, "--json", *options)
                    for seed in range(ROUNDS)
                ]
                results = [json.loads(run.output) for run in runs]
                texts = {sample["text"] for sample in results[0]["samples"]}
                good = sum(bool(re.fullmatch(PATTERN, text)) for text in texts - known)
                times = f"{median(r['seconds'] for r in results):.2f}", f"{median(run.seconds for run in runs):.2f}"
                yield variant, f"`{' '.join(options)}`" if options else "none", *times, good, len(texts & trained_on)


def main() -> None:
    print(f"{SAMPLES} samples, the median of {ROUNDS} seeds.\n")
    header = ["variant", "options", "seconds of sampling", "of the command", "distinct, new and matching", "trained on"]
    print_table(header, rows())


if __name__ == "__main__":
    main()
