"""A run's report: one HTML file that needs no script and no network."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from olai.corpus.dataset import Dataset
from olai.evaluation.evaluate import SampleRow
from olai.evaluation.held_out import HeldOut
from olai.evaluation.labels import Confusion, texts_by_label
from olai.evaluation.scores import standing
from olai.inference.bundle import read_fingerprints
from olai.inference.stream import one_thread
from olai.report.chart import chart
from olai.report.findings import ACCURACIES, BITS, OBJECTIVES, advantage, check_format, findings, sample_formats
from olai.report.heatmaps import SHADES, mark, surprises
from olai.report.templating import render
from olai.report.units import MIN_CORRELATION, find_units
from olai.report.variant import ReportedVariant
from olai.schemas.outcome import Outcome
from olai.schemas.recipe import Recipe

MAX_DETAILED = 8  # variants with a curve and samples; the tables have all
_SAMPLE_ROWS, _SAMPLE_LETTERS = 4, 500
_MAX_LABELS = 12


class LabelRow(NamedTuple):
    label: str
    texts: int
    right: int
    mistakes: list[Confusion]


def rank(variants: Sequence[ReportedVariant], recipe: Recipe) -> list[ReportedVariant]:
    """Best first, as the gate takes them."""
    return sorted(variants, key=lambda variant: standing(variant.metrics, recipe))


def page(recipe: Recipe, outcome: Outcome, variants: Sequence[ReportedVariant], dataset: Dataset) -> str:
    ranked = rank(variants, recipe)
    detailed = ranked[:MAX_DETAILED]
    studied = min(ranked, key=lambda variant: bool(variant.manifest.settings.network.window))  # carried state, if any
    classifier = next((variant for variant in ranked if variant.confusions), None)
    held_out = HeldOut(dataset, [read_fingerprints(variant.folder) for variant in ranked])
    with one_thread():
        surprised, units = surprises(ranked, held_out), find_units(studied, held_out)
    return render(
        "report.html",
        **_ranking(recipe, outcome, ranked),
        dataset=dataset.manifest,
        findings=findings(ranked, recipe.measure, recipe.deciding_check),
        chart=chart(detailed, ranked[0].metrics.get(f"baseline_{recipe.measure}")),
        sample_metrics=sample_formats(*(variant.metrics for variant in ranked)),
        classifier=classifier,
        label_rows=label_rows(classifier.confusions) if classifier else [],
        max_labels=_MAX_LABELS,
        samples=[(variant, sample_rows(variant.samples)) for variant in detailed if variant.samples],
        mark=lambda shown: mark(shown.text, shown.copied, _SAMPLE_LETTERS),
        surprises=surprised,
        studied=studied,
        units=units,
        min_correlation=MIN_CORRELATION,
        shades=SHADES,
    )


def summary(recipe: Recipe, outcome: Outcome, variants: Sequence[ReportedVariant], report_link: str) -> str:
    """The head of the report in Markdown, for the description of the run."""
    ranked = rank(variants, recipe)
    return render("summary.md", **_ranking(recipe, outcome, ranked), report_link=report_link)


def run_name(recipe: Recipe, outcome: Outcome, variants: Sequence[ReportedVariant]) -> str:
    """For a list of runs: the variant that the gate judged, or else the best, with its score and its fate."""
    decision, ranked = outcome.decision, rank(variants, recipe)
    variant = next((each for each in ranked if decision and each.outcome.version == decision.version), ranked[0])
    name = f"{variant.name} {OBJECTIVES[recipe.measure].shown(variant.metrics, 'test')}"
    if decision is None:
        return name
    fate = "challenger" if decision.verdict == "passed" else decision.verdict
    return f"{name}, {'promoted' if decision.promoted else fate}"


def sample_rows(table: Sequence[SampleRow]) -> list[list[SampleRow]]:
    """A few rows that step through prompts and temperatures together. With a form, a row has its raw sample too."""
    rows = {key: list(row) for key, row in groupby(table, lambda shown: (shown.prompt, shown.temperature))}
    prompts, temperatures = (list(dict.fromkeys(column)) for column in zip(*rows, strict=True))
    wanted = ((prompts[at % len(prompts)], temperatures[at % len(temperatures)]) for at in range(_SAMPLE_ROWS))
    return [rows[key] for key in dict.fromkeys(wanted)]


def label_rows(confusions: Sequence[Confusion]) -> list[LabelRow]:
    """Those with the most mistakes first."""
    rows = []
    for label, texts in texts_by_label(confusions).items():
        mistakes = [each for each in confusions if each.label == label != each.predicted]
        rows.append(LabelRow(label, texts, texts - sum(each.texts for each in mistakes), mistakes))
    return sorted(rows, key=lambda row: row.right - row.texts)


def _ranking(recipe: Recipe, outcome: Outcome, ranked: Sequence[ReportedVariant]) -> dict[str, object]:
    objective, best = OBJECTIVES[recipe.measure], ranked[0]
    baseline = objective.of(best.metrics, "baseline")
    leads = (
        {variant.name: advantage(variant.metrics, baseline, recipe.measure) for variant in ranked} if baseline else {}
    )
    others = [
        score for score in (*ACCURACIES, BITS) if score != objective and score.of(best.metrics, "test") is not None
    ]
    return {
        "recipe": recipe,
        "outcome": outcome,
        "ranked": ranked,
        "best": best,
        "objective": objective,
        "check": recipe.deciding_check and check_format(recipe.deciding_check),
        "others": others,
        "leads": leads,
    }
