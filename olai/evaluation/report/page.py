"""A run's report: one HTML file that needs no script and no network."""

from collections.abc import Sequence
from itertools import groupby

from olai.corpus.dataset import Dataset
from olai.evaluation.report.cells import TRACKS, find_cells
from olai.evaluation.report.chart import chart
from olai.evaluation.report.entry import Entry
from olai.evaluation.report.findings import findings
from olai.evaluation.report.measures import ACCURACIES, BITS, OBJECTIVES, TRAITS, advantage
from olai.evaluation.report.painting import SHADES, mark
from olai.evaluation.report.surprise import surprises
from olai.evaluation.report.templating import render
from olai.evaluation.samples import Shown
from olai.evaluation.scores import loss
from olai.inference.blas import one_thread
from olai.schemas.outcome import Outcome
from olai.schemas.recipe import Objective, Recipe

MOST_DETAILED = 8  # variants with a curve and samples; the tables have all
_SAMPLE_ROWS, _SAMPLE_LETTERS = 4, 500


def rank(entries: Sequence[Entry], objective: Objective) -> list[Entry]:
    """Best first, as the gate takes them."""
    return sorted(entries, key=lambda entry: loss(entry.metrics, objective))


def page(recipe: Recipe, outcome: Outcome, entries: Sequence[Entry], dataset: Dataset) -> str:
    ranked = rank(entries, recipe.objective)
    detailed = ranked[:MOST_DETAILED]
    studied = min(ranked, key=lambda entry: bool(entry.manifest.settings.network.window))  # carried state, if any
    with one_thread():
        surprised, cells = surprises(ranked, dataset), find_cells(studied, dataset)
    return render(
        "report.html",
        **_standings(recipe, outcome, ranked),
        dataset=dataset.manifest,
        findings=findings(ranked, recipe.objective),
        chart=chart(detailed, ranked[0].metrics.get(f"baseline_{recipe.objective}")),
        traits=[trait for trait in TRAITS if any(trait.of(entry.metrics, "samples") is not None for entry in ranked)],
        samples=[(entry, sample_rows(entry.samples)) for entry in detailed if entry.samples],
        mark=lambda shown: mark(shown.text, shown.copied, _SAMPLE_LETTERS),
        surprises=surprised,
        studied=studied,
        cells=cells,
        tracks=TRACKS,
        shades=SHADES,
    )


def summary(recipe: Recipe, outcome: Outcome, entries: Sequence[Entry], report_link: str) -> str:
    """The head of the report in Markdown, for the description of the run."""
    ranked = rank(entries, recipe.objective)
    return render("summary.md", **_standings(recipe, outcome, ranked), report_link=report_link)


def run_name(recipe: Recipe, outcome: Outcome, entries: Sequence[Entry]) -> str:
    """For a list of runs: the variant that the gate judged, or else the best, with its score and its fate."""
    decision, ranked = outcome.decision, rank(entries, recipe.objective)
    entry = next((each for each in ranked if decision and each.outcome.version == decision.version), ranked[0])
    name = f"{entry.name} {OBJECTIVES[recipe.objective].shown(entry.metrics, 'test')}"
    if decision is None:
        return name
    return f"{name}, {'promoted' if decision.promoted else 'challenger' if decision.challenger else 'refused'}"


def sample_rows(table: Sequence[Shown]) -> list[list[Shown]]:
    """A few rows that step through prompts and temperatures together. With a form, a row has its raw sample too."""
    rows = {key: list(row) for key, row in groupby(table, lambda shown: (shown.prompt, shown.temperature))}
    prompts, temperatures = (list(dict.fromkeys(column)) for column in zip(*rows, strict=True))
    wanted = ((prompts[at % len(prompts)], temperatures[at % len(temperatures)]) for at in range(_SAMPLE_ROWS))
    return [rows[key] for key in dict.fromkeys(wanted)]


def _standings(recipe: Recipe, outcome: Outcome, ranked: Sequence[Entry]) -> dict[str, object]:
    objective, best = OBJECTIVES[recipe.objective], ranked[0]
    baseline = objective.of(best.metrics, "baseline")
    leads = {entry.name: advantage(entry.metrics, baseline, recipe.objective) for entry in ranked} if baseline else {}
    others = [
        score for score in (*ACCURACIES, BITS) if score != objective and score.of(best.metrics, "test") is not None
    ]
    return {
        "recipe": recipe,
        "outcome": outcome,
        "ranked": ranked,
        "best": best,
        "objective": objective,
        "others": others,
        "leads": leads,
    }
