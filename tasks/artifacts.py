"""Prefect artifacts: the summary of a run, and each verdict, for people to read in the Prefect UI."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.parse import quote

import httpx
from prefect.artifacts import create_markdown_artifact

from olai.schemas.outcome import Decision, Outcome, RunReference
from olai.stack.servers import mlflow_page
from olai.tasks.step import log

MARKUP = re.compile(r"[\\`*_\[\]<>|&#~!]")


def slug(kind: str, model: str) -> str:
    """A name that Prefect takes for an artifact or a block: lower-case ASCII letters, digits and dashes."""
    plain = re.sub(r"[^a-z0-9]+", "-", model.lower()).strip("-")
    unique = "" if plain == model else hashlib.sha256(model.encode()).hexdigest()[:8]
    return "-".join(part for part in ("olai", kind, plain, unique) if part)


def post_verdict(decision: Decision) -> None:
    log(f"{decision.headline} {decision.reason}")
    _post(slug("gate", decision.model), decision.headline, _verdict_lines(decision))


def post_summary(outcome: Outcome, run: RunReference) -> None:
    link = f"[The run in MLflow]({mlflow_page(f'experiments/{run.experiment_id}/runs/{run.run_id}')})"
    _post(slug("run", outcome.model), f"A run of {outcome.model}", [link, *_summary(outcome)])


def _summary(outcome: Outcome) -> Iterable[str]:
    champion = f"The champion is version {outcome.champion}." if outcome.champion else "There is no champion."
    yield f"**{_plain(outcome.model)}** on dataset `{outcome.dataset}`. {champion}"
    if outcome.drift:
        yield _drift(outcome.drift)
    columns = ["variant", "version", "validation bits/byte", "test bits/byte", "seconds", "started from"]
    rows = [
        [
            each.name,
            each.version,
            f"{each.metrics['validation_bits_per_byte']:.4f}",
            f"{each.metrics['test_bits_per_byte']:.4f}",
            f"{each.train_seconds:.0f}",
            each.parent or "",
        ]
        for each in outcome.variants
    ]
    yield _table(columns, rows)
    yield from (f"**{_plain(name)} failed.** {_plain(reason)}" for name, reason in outcome.failures.items())
    if outcome.decision:
        yield from _verdict_lines(outcome.decision)
    if outcome.alert and outcome.alert.event == "behind":
        yield f"**The champion is falling behind.** {_plain(outcome.alert.reason)}"


def _drift(figures: dict[str, float]) -> str:
    if "new_text_bits_per_byte" not in figures:
        return "No document is new to the last champion."
    new = f"{figures['new_text_bits_per_byte']:.3f} bits per byte on the {figures['new_documents']:,.0f} new documents"
    return (
        f"Drift: the last champion needs {new}, and {figures['champion_test_bits_per_byte']:.3f} on its own test text."
    )


def _verdict_lines(decision: Decision) -> Iterable[str]:
    page = mlflow_page(f"models/{quote(decision.model)}/versions/{decision.version}")
    yield f"**{_plain(decision.headline)}** {_plain(decision.reason)} [The version in MLflow]({page})"
    if decision.figures:
        yield _table(["figure", "value"], [[name, f"{value:.5g}"] for name, value in decision.figures.items()])


def _table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [columns, ["---"] * len(columns), *([_plain(str(cell)) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _post(key: str, description: str, paragraphs: Iterable[str]) -> None:
    with suppress(httpx.HTTPError):  # MLflow has the record, and Prefect's absence must not undo a promotion
        create_markdown_artifact("\n\n".join(paragraphs), key, _plain(description))
