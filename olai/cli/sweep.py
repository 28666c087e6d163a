"""`olai sweep`."""

import itertools
import os
import shlex
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from olai.cli.options import Json, Name, RecipeName, Settings, Sources, Verbose
from olai.cli.output import note, print_json, print_table, say
from olai.schemas.errors import BadRecipe

if TYPE_CHECKING:
    from olai.schemas.recipe import Recipe
    from olai.sweeps import SweepOutcome, Trial

VariantOption = Annotated[str | None, Option("--variant", metavar="V", help="The variant to search: sweep.variant.")]
Trials = Annotated[int | None, Option("--trials", metavar="N", help="Trainings in all: sweep.trials.")]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="By default NAME-best.toml.")]


def sweep(
    recipe: RecipeName = None,
    sources: Sources = None,
    variant: VariantOption = None,
    trials: Trials = None,
    settings: Settings = None,
    name: Name = None,
    output: Output = None,
    as_json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Search the ranges in a recipe's [sweep], and write the best settings as a recipe."""
    from olai.cli.progress import showing_progress
    from olai.environment import configure_command
    from olai.recipes.loading import load_recipe
    from olai.stack.orchestration import prefect_api
    from olai.sweeps import Space, draw

    configure_command(verbose)
    with showing_progress(plain=verbose):
        space = Space.of(load_recipe(recipe, sources or (), _settings(settings or [], variant, trials), name))
        draw(space, [], 1)  # ranges that cannot go together are refused before any work
        _check_output(output, space.recipe.name)
        with prefect_api(meanwhile=lambda: import_module("olai.flows.sweeping")):
            from olai.flows import sweeping

            outcome = sweeping.sweep(space.recipe)
    file = _write(space.recipe_with(outcome.best.settings), output)
    if as_json:
        print_json({**outcome.model_dump(mode="json"), "recipe": str(file.absolute())})
    else:
        _print_outcome(outcome, space.recipe, file)


def _settings(given: list[str], variant: str | None, trials: int | None) -> list[str]:
    """`--set network.units=64` holds for every trial, so it takes that key out of the search."""
    from olai.recipes.loading import SECTIONS_OF_EVERY_VARIANT, as_setting
    from olai.schemas.variant import BUDGETS

    keys = [setting.partition("=")[0].strip() for setting in given]
    budgets = [f"training.{key}" for key in BUDGETS]
    keys += budgets if set(keys) & set(budgets) else []  # one budget stands for any other
    pinned = [f"sweep.{key}=" for key in keys if key.partition(".")[0] in SECTIONS_OF_EVERY_VARIANT and "." in key]
    options = {"sweep.variant": variant, "sweep.trials": trials}
    return [*given, *pinned, *(as_setting(key, value) for key, value in options.items() if value is not None)]


def _check_output(output: Path | None, model: str) -> None:
    file = output or Path(f"{model}-best.toml")
    if output and output.exists():
        raise BadRecipe(f"{file} exists already. Choose another with --output.")
    if file.suffix != ".toml" or not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
        raise BadRecipe(f"{file} is not a .toml file in a folder that can be written to. Choose another with --output.")


def _write(winner: "Recipe", output: Path | None) -> Path:
    """No file is ever replaced: a name that is taken gets a number, unless it holds this very recipe."""
    from olai.recipes.writing import recipe_text
    from olai.schemas.corpus import public

    first = output or Path(f"{winner.name}-best.toml")
    for number in itertools.count(1):
        file = first.with_stem(f"{first.stem}-{number}") if number > 1 else first
        text = recipe_text(winner, file, {}).encode()
        if not file.exists() or (file.is_file() and file.read_bytes() == text):
            break
    file.write_bytes(text)
    if any(public(source) != source for source in winner.corpus.all_sources):
        note(f"{file} holds the URL without its password, query or hash. Add them there, or give --source.")
    return file


def _print_outcome(outcome: "SweepOutcome", recipe: "Recipe", file: Path) -> None:
    keys = list(dict.fromkeys(key for trial in outcome.trials for key in trial.settings))
    own = recipe.variants[outcome.variant].model_dump()

    def cell(trial: "Trial", key: str) -> object:
        section, _, name = key.partition(".")
        value = trial.settings.get(key, own[section][name])
        return "auto" if value is None else value

    def row(trial: "Trial") -> list[object]:
        marks = ["best"] * (trial == outcome.best) + ["the recipe's own"] * (trial.number == 0)
        loss = trial.state if trial.loss is None else f"{trial.loss:.4f}"
        return [trial.number, *(cell(trial, key) for key in keys), loss, ", ".join(marks)]

    measure = "wrong letters" if recipe.measure == "accuracy" else "bits/byte"
    columns = [">trial", *(">" + key.replace(".", ".\n") for key in keys), f">validation\n{measure}", ""]
    say()
    print_table(columns, map(row, outcome.trials))
    say(f"\n{outcome.headline} Wrote {file}.\nNext: olai run {shlex.quote(str(file))}")
