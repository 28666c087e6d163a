"""`olai run`."""

import math
from typing import TYPE_CHECKING, Annotated

import typer

import olai
from olai.cli.options import Json, Name, RecipeName, Settings, Sources, Variants, Verbose
from olai.cli.output import print_json, print_table, say
from olai.cli.sample import print_samples
from olai.schemas.errors import BadRequest

if TYPE_CHECKING:
    from olai.schemas.outcome import Outcome, VariantOutcome

SAMPLES_SHOWN = 3


def run(
    recipe: RecipeName = None,
    sources: Sources = None,
    variants: Variants = None,
    settings: Settings = None,
    name: Name = None,
    rerun: Annotated[bool, typer.Option("--rerun", help="Train again what is already finished.")] = False,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Ingest a corpus, train its variants, register them and promote the best."""
    from olai.cli.progress import showing_progress
    from olai.environment import configure_command
    from olai.progress import current_reporter

    configure_command(verbose)
    with showing_progress(plain=verbose):
        loaded = olai.load_recipe(recipe, sources or (), settings or (), name)
        try:
            outcome = olai.run(loaded, variants=variants or (), rerun=rerun)
        except KeyboardInterrupt:
            current_reporter().note("Stopped. The same command goes on from where it was.")
            raise
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    else:
        _print_outcome(outcome)
    if outcome.failures:
        raise typer.Exit(1)


def _print_outcome(outcome: "Outcome") -> None:
    from olai.schemas.bundle import part_in_words

    say()
    if outcome.skipped:
        say("Nothing was trained: neither the data nor the recipe has changed. --rerun trains again.\n")
    _print_variants(outcome)
    say()
    for variant in outcome.variants:
        if part := part_in_words(variant.coverage):
            say(f"{variant.name} trained on a part of the training text: {part}.")
    for name, reason in outcome.failures.items():
        say(f"{name} failed: {reason}")
    if outcome.decision:
        say(f"{outcome.decision.headline} {outcome.decision.reason}")
    elif outcome.alert:
        say(outcome.alert.reason)
    if outcome.champion and not (outcome.decision and outcome.decision.promoted):
        say(f"The champion is still {outcome.model}/{outcome.champion}.")
    shown = f"{outcome.model}/{outcome.champion or (outcome.decision or outcome.variants[0]).version}"
    _print_examples(shown)
    _print_next_steps(outcome, outcome.model if outcome.champion else shown)


def _print_variants(outcome: "Outcome") -> None:
    from olai.evaluation.checks import measured_checks

    baseline = outcome.variants[0].metrics
    by_accuracy, checks = "baseline_accuracy" in baseline, measured_checks(baseline)

    def row(variant: "VariantOutcome") -> list[str]:
        bits = [f"{variant.metrics[f'{split}_bits_per_byte']:.3f}" for split in ("validation", "test")]
        accuracy = [f"{variant.metrics['test_accuracy']:.1%}"] if by_accuracy else []
        size = [str(variant.version), f"{variant.parameters:,}", f"{variant.train_seconds:.0f} s"]
        checked = [f"{variant.metrics.get(f'samples_{name}', math.nan):.3g}" for name in checks]
        return [
            variant.name,
            *size,
            *bits,
            *accuracy,
            *checked,
            "champion" if variant.version == outcome.champion else "",
        ]

    counted = [["n-gram", *[""] * 4, f"{baseline['baseline_bits_per_byte']:.3f}", *[""] * by_accuracy]]
    counted += [["prefix table", *[""] * 5, f"{baseline['baseline_accuracy']:.1%}"]] if by_accuracy else []
    counted = [[*cells, *[""] * len(checks), "baseline"] for cells in counted]
    columns = ["variant", ">version", ">parameters", ">trained", ">validation\nbits/byte", ">test\nbits/byte"]
    columns += [">test\naccuracy"] * by_accuracy + [f">samples\n{name}" for name in checks]
    print_table([*columns, ""], [*map(row, outcome.variants), *counted])


def _print_examples(version: str) -> None:
    model = olai.load(version)
    prompts = model.bundle.manifest.recipe.sampling.prompts or ("",)
    say()
    try:
        print_samples([model.generate(prompts[index % len(prompts)])[0] for index in range(SAMPLES_SHOWN)])
    except BadRequest as error:  # the run itself has worked
        say(f"No samples are shown, since sampling.prompts does not suit the version. {error}")


def _print_next_steps(outcome: "Outcome", model: str) -> None:
    from olai.registry.runs import REPORT_FILE
    from olai.stack.servers import mlflow_page

    steps = {
        f"olai generate {model} -n 5": "write more",
        f"olai models {outcome.model}": "list the versions",
        "olai up": "compare runs in MLflow, and serve the champion",
    }
    if outcome.decision and outcome.decision.challenger:
        purpose = "accept the data as it is" if outcome.decision.verdict == "held" else "make the winner the champion"
        steps = {f"olai promote {outcome.model}@challenger": purpose, **steps}
    say("\nNext:")
    for command, purpose in steps.items():
        say(f"  {command:{max(map(len, steps))}}  # {purpose}")
    if run := outcome.run:
        page = mlflow_page(f"experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/{REPORT_FILE}")
        say(f"\nThe report, while MLflow is up:\n  {page}")
