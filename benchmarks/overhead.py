"""What commands cost besides training, against the time that it takes to import MLflow, Prefect and TensorFlow."""

import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks import commands
from benchmarks.bench import corpus, print_table, scratch

ROUNDS = 3


def imports() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import mlflow, prefect, tensorflow"], check=True, capture_output=True)
    return time.perf_counter() - started


def run(home: Path, source: str, name: str) -> float:
    """The seconds that were not spent on training."""
    settings = "--variant", "tuned", "--variant", "mixed", "--set", "training.seconds=2"
    measured = commands.olai(home, "run", "--source", corpus(source), "--name", name, *settings, "--json")
    made = [variant for variant in json.loads(measured.output)["variants"] if not variant["skipped"]]
    return measured.seconds - sum(variant["train_seconds"] for variant in made if variant["name"] == "tuned")


def main() -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    with scratch() as home:
        run(home, "poems/blake.json", "first")  # makes the home
        for name in (f"round{number}" for number in range(ROUNDS)):
            seconds["the imports"].append(imports())
            seconds["`run` on a 170 kB book, less its training"].append(run(home, "gutenberg/alice_bom.txt", name))
            seconds["`run` with nothing to do"].append(run(home, "gutenberg/alice_bom.txt", name))
            seconds["`generate NAME`"].append(commands.olai(home, "generate", name).seconds)
            seconds["`models`"].append(commands.olai(home, "models").seconds)
        seconds["`run` on a 5.6 MB book, less its training"].append(run(home, "gutenberg/100-0.zip", "large"))
        commands.olai(home, "export", "large", home / "large", "--no-keras")
        megabytes = sum(file.stat().st_size for file in (home / "large").rglob("*")) / 1e6
    medians = {what: statistics.median(each) for what, each in seconds.items()}
    rows = ([what, f"{median:.1f}", f"{median / medians['the imports']:.2f}"] for what, median in medians.items())
    print_table(("command", "seconds", "over the imports"), rows)
    print(f"The large book's champion is {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
