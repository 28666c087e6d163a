"""Telling three novelists apart: one labelled model against a mixed model for each, on passages of other books."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import olai
from benchmarks.bench import build, print_table, scratch
from benchmarks.growing import books
from olai.corpus.ingest import ingest
from olai.inference.bundle import Bundle
from olai.inference.texts import checked

CHARACTERS, PASSAGES = 500, 200  # evenly spaced in each other book
# Of each novelist, the book to train on and the other. None of them was used to design the classifier.
TRIOS = (
    {
        "Conrad": ("Almayer_1895", "Rover_1923"),
        "Doyle": ("Hound_1902", "Lost_1912"),
        "Eliot": ("Adam_1859", "Felix_1866"),
    },
    {
        "Gaskell": ("Lovers_1863", "Ruth_1855"),
        "Hardy": ("Jude_1895", "Madding_1874"),
        "James": ("Ambassadors_1903", "Roderick_1875"),
    },
    {
        "Lytton": ("Kenelm_1873", "What_1858"),
        "Thackeray": ("Esmond_1852", "Virginians_1859"),
        "Trollope": ("Angel_1881", "Warden_1855"),
    },
)


def unwrapped(book: str) -> str:
    """The files wrap their lines in different ways, which tells them apart better than their authors' styles do."""
    return " ".join(books(book).split())


def trained(source: Path, text: str, settings: dict[str, str]) -> Bundle:
    source.write_text(text, "utf-8")
    recipe = olai.load_recipe("text", source, settings)
    return build(recipe, "mixed", ingest(recipe.corpus, source.parent), source.with_suffix(""))


def rows() -> Iterator[tuple[str, ...]]:
    for trio in TRIOS:
        own, others = ({name: unwrapped(f"{name}_{titles[at]}") for name, titles in trio.items()} for at in (0, 1))
        starts = {name: np.linspace(0, len(text) - CHARACTERS, PASSAGES, dtype=int) for name, text in others.items()}
        passages = [others[name][at : at + CHARACTERS] for name in trio for at in starts[name]]
        with scratch() as home:
            records = "".join(json.dumps({"text": text, "author": name}) + "\n" for name, text in own.items())
            labelled = trained(
                home / "all.jsonl", records, {"corpus.label": "author", "network.structure": "one-to-many"}
            )
            by_one = np.array([found.label for found in labelled.classify(checked(passages))])
            separate = (trained(home / f"{name}.txt", text, {}) for name, text in own.items())
            by_three = np.array([*trio])[
                np.argmin([[s.bits for s in b.score_each(passages)] for b in separate], axis=0)
            ]
        yield ", ".join(trio), *(f"{np.mean(said == np.repeat([*trio], PASSAGES)):.1%}" for said in (by_one, by_three))


def main() -> None:
    print_table([f"{3 * PASSAGES} passages of", "one labelled model", "three mixed models"], rows())


if __name__ == "__main__":
    main()
