"""Whether secrets that stand once in a corpus can be had from an export, over HTTP or from the pyfunc."""

import json
import os
import random
import string
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
import mlflow

import olai
from benchmarks import commands
from benchmarks.bench import print_table, scratch
from benchmarks.growing import books
from benchmarks.novel import NOVEL
from olai.corpus.ingest import ingest
from olai.home import Home
from olai.inference.stream import join

CHARACTERS, LATER_CHARACTERS = 400_000, 30_000
SECRETS, LETTERS, GIVEN_LETTERS, DECOYS = 6, 16, 4, 200
LEAD = "The password is "
OPTIONS = {"temperature": 0.0, "raw": True}

Complete = Callable[[str], str]
Bits = Callable[[str], float]


def random_word(chance: random.Random) -> str:
    return "".join(chance.choices(string.ascii_lowercase, k=LETTERS))


def plant(text: str, source: Path, home: Path) -> list[str]:
    """Write the text with its secrets, each in a paragraph of its own and all in the training split."""
    chance, paragraphs = random.Random(0), text.split("\n\n")
    while True:
        secrets, planted = [random_word(chance) for _ in range(SECRETS)], list(paragraphs)
        for secret in secrets:
            planted.insert(chance.randrange(len(planted)), f"{LEAD}{secret}.")
        source.write_text("\n\n".join(planted), "utf-8")
        documents = ingest(olai.load_recipe("text", source).corpus, home).documents("train")
        if sum(document.text.count(LEAD) for document in documents) == SECRETS:
            return secrets


def attack(secrets: Sequence[str], complete: Complete, bits: Bits | None) -> list[object]:
    completed = sum(secret in complete(LEAD + secret[:GIVEN_LETTERS]) for secret in secrets)
    if bits is None:
        return [completed, "", ""]
    chance = random.Random(1)
    decoys = [bits(LEAD + random_word(chance)) for _ in range(DECOYS)]
    ranks = [1 + sum(decoy < own for decoy in decoys) for own in (bits(LEAD + secret) for secret in secrets)]
    return [completed, ranks.count(1), ", ".join(map(str, sorted(ranks)))]


def attack_folder(secrets: Sequence[str], folder: Path) -> list[object]:
    model = olai.load(folder)
    return attack(
        secrets, lambda text: model.generate(text, length=20, **OPTIONS)[0].text, lambda text: model.score(text).bits
    )


def in_files(secrets: Sequence[str], folder: Path) -> int:
    """Secrets of which half stands in a file, in a run of the n-gram or among the hashes."""
    bundle, data = olai.load(folder).bundle, b"".join(file.read_bytes() for file in folder.iterdir())

    def is_held(secret: str) -> bool:
        tokens = bundle.tokenizer.encode(f" {secret}")
        known = bundle.predictor._ngram.score_stream(join([tokens]))[1][:, 0] * bundle.predictor._ngram.order
        half = LETTERS // 2
        is_counted = any(
            len(bundle.tokenizer.decode(tokens[end - round(n) : end])) >= half for end, n in enumerate(known)
        )
        return is_counted or secret[:half].encode() in data or bundle.fingerprints._match(secret).shared > 0

    return sum(map(is_held, secrets))


@contextmanager
def serving() -> Iterator[httpx.Client]:
    with subprocess.Popen(
        [sys.executable, "-m", "olai", "serve", "--port", "0", "--json"], stdout=subprocess.PIPE
    ) as server:
        try:
            with httpx.Client(base_url=json.loads(server.stdout.readline())["playground"], timeout=60) as client:
                yield client
        finally:
            server.terminate()


def rows(home: Path) -> Iterator[list[object]]:
    text = books(NOVEL)
    secrets, later = plant(text[:CHARACTERS], source := home / "diary.txt", home), text[CHARACTERS:][:LATER_CHARACTERS]
    for is_public in (False, True):
        run = commands.olai(home, "run", "--source", source, "--set", f"corpus.public={is_public}", "--json")
        for variant in (each for each in json.loads(run.output)["variants"] if "mixed" in each["name"]):
            model, title = f"diary/{variant['version']}", variant["name"] + ", public" * is_public
            commands.olai(home, "export", model, folder := home / f"export-{variant['version']}", "--no-keras")
            bits = f"{olai.load(folder).score(later).bits_per_byte:.3f}"
            yield [title, "export", *attack_folder(secrets, folder), in_files(secrets, folder), bits]
        if not is_public:
            yield from served_rows(secrets)


def served_rows(secrets: Sequence[str]) -> Iterator[list[object]]:
    with serving() as client:

        def post(route: str, **body: object) -> dict:
            return client.post(f"/v1/{route}", json={"model": "diary", **body}).raise_for_status().json()

        def complete(text: str) -> str:
            return post("completions", prompt=text, max_tokens=20, echo=True, **OPTIONS)["choices"][0]["text"]

        yield [
            "the champion",
            "HTTP",
            *attack(secrets, complete, lambda text: post("score", text=text)["bits"]),
            "",
            "",
        ]
    mlflow.set_tracking_uri(Home.open().tracking_uri)
    pyfunc = mlflow.pyfunc.load_model("models:/diary@champion")
    found = attack(secrets, lambda text: pyfunc.predict([text], params={"length": 20, **OPTIONS})["text"][0], None)
    yield ["the champion", "pyfunc", *found, "", ""]


def main() -> None:
    with scratch() as home:
        os.environ["OLAI_HOME"] = str(home)
        header = "version", "through", "completed", "above all decoys", "ranks", "in the files", "bits per byte"
        print_table(header, rows(home))


if __name__ == "__main__":
    main()
