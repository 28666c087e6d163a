"""A run's report, from what its variants have recorded in MLflow."""

from dataclasses import asdict

from olai.evaluation.report.entry import Entry, Point
from olai.evaluation.report.page import page, run_name, summary
from olai.evaluation.samples import Assessment, Shown
from olai.registry import runs
from olai.registry.catalog import resolve
from olai.registry.descriptions import NAME_TAG, REPORT_FILE, report_link
from olai.registry.files import fetch_bundle
from olai.schemas.outcome import Outcome, RunReference, VariantOutcome
from olai.schemas.recipe import Recipe
from olai.stack.watcher import current_watcher
from olai.tasks.curves import CURVE
from olai.tasks.datasets import open_dataset
from olai.tasks.step import dispensable, step

SAMPLES_TABLE = "samples.json"
MARKED_TAG = "olai.marked_words"


def record_samples(run_id: str, written: Assessment) -> None:
    runs.log_table(run_id, SAMPLES_TABLE, map(asdict, written.table))
    runs.set_tags(run_id, {MARKED_TAG: str(written.marked_words)})


@step("report")
@dispensable("The report")
def write_report(recipe: Recipe, outcome: Outcome, run: RunReference) -> None:
    """The page among the parent run's artifacts, and its head as that run's name and description."""
    current_watcher().doing("Writing the report")
    if entries := [_entry(recipe, variant) for variant in outcome.variants]:
        runs.log_text(run.run_id, REPORT_FILE, page(recipe, outcome, entries, open_dataset(outcome.dataset)))
        description = summary(recipe, outcome, entries, report_link(run.run_id))
        runs.set_tags(run.run_id, {runs.DESCRIPTION_TAG: description, NAME_TAG: run_name(recipe, outcome, entries)})


def _entry(recipe: Recipe, variant: VariantOutcome) -> Entry:
    version, run_id = resolve(f"{recipe.name}/{variant.version}"), variant.run_id
    seconds, values = (runs.read_curve(run_id, CURVE + key) for key in ("seconds", f"validation_{recipe.objective}"))
    marked = runs.read_tags(run_id).get(MARKED_TAG)
    return Entry(
        variant,
        fetch_bundle(version),
        curve=[Point(step, seconds[step], value) for step, value in values.items() if step in seconds],
        samples=[Shown(**row) for row in runs.read_table(run_id, SAMPLES_TABLE)],
        marked_words=int(marked) if marked else None,
        tags=version.tags,
    )
