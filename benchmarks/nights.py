"""A month of a schedule's nights on a growing source, with bad nights among them, beside training from scratch.

Each night is a call of the schedule's flow, with real Prefect and MLflow and a webhook that listens on loopback.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import olai
from benchmarks import growing
from benchmarks.bench import build, corpus, print_table, scratch
from benchmarks.growing import FAULTS, Growing
from olai.corpus.dataset import Document
from olai.corpus.ingest import ingest
from olai.corpus.passages import passages
from olai.environment import configure_command
from olai.evaluation.held_out import not_trained_on
from olai.inference.bundle import Bundle
from olai.schemas.outcome import Outcome
from olai.stack.orchestration import prefect_api

NAME = "nightly"
VARIANTS = ["tuned", "mixed"]
SETTINGS = ["training.seconds=10", "network.units="]
DIVERGING = "a diverging rate"
BAD_NIGHTS = dict(zip((4, 8, 13, 19, 22, 27), [*FAULTS, DIVERGING], strict=True))  # each comes before that night
SOURCES = {
    "prose": lambda: growing.prose("Doyle_Hound_1902", "Doyle_Lost_1912"),
    "list": lambda: growing.words("Cbronte_Jane_1847", "Eliot_Felix_1866", "Meredith_Feverel_1859"),
    "code": lambda: growing.code(corpus("java/commons-lang3.zip")),
}


@contextmanager
def webhook() -> Iterator[list[str]]:
    """The events that are posted."""
    events: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["event"])
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        os.environ["OLAI_WEBHOOK_URL"] = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, daemon=True).start()
        yield events
        server.shutdown()


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


class Month:
    def __init__(self, source: Growing, folder: Path, events: list[str]) -> None:
        self.source, self.folder, self.events = source, folder, events
        self.seconds = self.cold_seconds = 0.0
        self.bad_nights: list[list[object]] = []
        self.differences: list[float] = []

    def nights(self) -> Iterator[list[object]]:
        for number, count in enumerate(self.source.counts()):
            parts = self.source.parts[:count]
            bad = self.bad_night(BAD_NIGHTS[number], parts) if number in BAD_NIGHTS else []
            told, outcome = len(self.events), self.run(parts)
            verdict = outcome.decision.verdict if outcome.decision else ""
            if bad:
                self.bad_nights.append([*bad, f"{outcome.state} {verdict}"])
            tuned, start, difference = outcome.variants[0], "", ""
            if not outcome.skipped:
                start = f"{'warm' if tuned.parent else 'cold'}, {tuned.train_seconds:.1f} s"
                self.seconds += tuned.train_seconds
                self.cold_seconds += (fresh := self.fresh(parts)).manifest.training.seconds
                self.differences.append(self.champion_over(fresh))
                difference = f"{self.differences[-1]:+.1%}"
            home, prefect = (megabytes(self.folder / each) for each in ("home", "home/prefect"))
            sizes = f"{sum(map(len, parts)) / 1e3:.0f}", f"{home:.0f}", f"{prefect:.0f}"
            yield [number, *sizes, start, difference, outcome.state, verdict, " ".join(self.events[told:])]

    def bad_night(self, fault: str, parts: Sequence[str]) -> list[object]:
        """It lasts for two runs, of which only the first may be announced."""
        told, champion, state = len(self.events), olai.load(NAME).version, ""
        for _ in range(2):
            try:
                diverging = ["training.learning_rate=10"] * (fault == DIVERGING)
                state = self.run(parts if diverging else FAULTS[fault](parts), *diverging).state
            except olai.OlaiError:
                state = "Failed"
        return [fault, state, "no" if olai.load(NAME).version == champion else "YES", " ".join(self.events[told:])]

    def run(self, parts: Sequence[str], *settings: str) -> Outcome:
        from olai.flows.retraining import retrain

        path = self.source.write(parts, self.folder / "source")
        return retrain(NAME, self.source.recipe, [str(path)], [*SETTINGS, *settings], VARIANTS)

    def fresh(self, parts: Sequence[str]) -> Bundle:
        path = self.source.write(parts, self.folder / "source")
        recipe = olai.load_recipe(self.source.recipe, [path], SETTINGS)
        return build(recipe, "mixed", ingest(recipe.corpus, self.folder), self.folder / f"fresh-{len(parts)}")

    def champion_over(self, fresh: Bundle) -> float:
        """The share by which it needs more bits, on text from after the last night."""
        champion, later = olai.load(NAME).bundle, self.source.later()
        if running := champion.manifest.running:
            later = list(passages((f"{part}\n" for part in later), 3000))
        documents = (Document("", text, None, "") for text in later)
        texts = [each.text for each in not_trained_on(documents, [champion.fingerprints, fresh.fingerprints], running)]
        return champion.scorer.total(texts).bits_per_byte / fresh.scorer.total(texts).bits_per_byte - 1

    def result(self) -> list[str]:
        differences = self.differences[-1], statistics.fmean(self.differences), max(self.differences)
        times = f"{self.seconds:.0f}", f"{self.cold_seconds:.0f}", f"{self.seconds / self.cold_seconds:.0%}"
        return [*(f"{each:+.1%}" for each in differences), *times]


def measure(kind: str) -> None:
    with scratch() as folder, webhook() as events:
        os.environ["OLAI_HOME"] = str(folder / "home")
        configure_command()
        with prefect_api():
            month = Month(SOURCES[kind](), folder, events)
            sizes = ["corpus kB", "home MB", "of which Prefect's"]
            results = ["training", "bits over fresh", "state", "verdict", "events"]
            print_table([f"{kind}: night", *sizes, *results], month.nights())
            print_table(["bad night", "state", "served", "events", "the night after"], month.bad_nights)
            header = ["bits over fresh: last night", "mean", "worst", "seconds", "cold each night", "share"]
            print_table(header, [month.result()])


def main() -> None:
    """Each source has a process of its own, since Prefect reads its home as it is imported."""
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    for kind in () if sys.argv[1:] else SOURCES:
        subprocess.run([sys.executable, "-m", "benchmarks.nights", kind], check=True)


if __name__ == "__main__":
    main()
