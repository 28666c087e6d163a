"""What `olai run`, `olai promote` and `olai rollback` do, as functions."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from olai.environment import without_keras
from olai.recipes.loading import choose_variants, load_recipe
from olai.schemas.errors import BadRecipe
from olai.schemas.outcome import Decision, Outcome
from olai.schemas.recipe import Recipe
from olai.stack.orchestration import prefect_api


def run(
    recipe: str | Path | Recipe | None = None,
    *,
    sources: str | Path | Sequence[str | Path] = (),
    texts: Any = None,
    variants: str | Sequence[str] = (),
    settings: Mapping[str, object] | Sequence[str] = (),
    name: str | None = None,
    rerun: bool = False,
) -> Outcome:
    """The whole pipeline. `settings` is `--set`: `{"training.seconds": 5}` or `["training.seconds=5"]`.

    `texts` stands in for `sources`: strings, a pandas Series or DataFrame, or an Arrow table.
    """
    if texts is not None:
        if sources or not name or isinstance(recipe, Recipe):
            raise BadRecipe("texts needs a name for the model, and goes with neither sources nor a loaded recipe.")
        from olai.corpus.in_memory import as_source

        with as_source(texts) as source:
            return run(recipe or "text", sources=source, variants=variants, settings=settings, name=name, rerun=rerun)
    if isinstance(recipe, Recipe) and (sources or settings or name):
        raise BadRecipe("A loaded recipe cannot be changed. Give sources, settings and name to olai.load_recipe.")
    loaded = recipe if isinstance(recipe, Recipe) else load_recipe(recipe, sources, settings, name)
    chosen = choose_variants(loaded, [variants] if isinstance(variants, str) else variants)
    with prefect_api(meanwhile=lambda: _import_for(loaded, chosen, rerun)):
        from olai.flows.pipeline import pipeline
        from olai.registry.registration import check_inferred_name

        check_inferred_name(loaded)
        return pipeline(loaded, chosen, rerun)


def promote(version: str, force: bool = False) -> Decision:
    """Put a version, such as `kural/3` or `kural@challenger`, through the gate."""
    from olai.registry.versions import resolve

    candidate = resolve(version)  # a mistake is refused before any server starts
    with prefect_api(meanwhile=lambda: import_module("olai.flows.promotion")):
        from olai.flows.promotion import promotion

        return promotion(str(candidate), force)


def rollback(name: str) -> Decision:
    """Return to the champion before this one. It needs no Prefect, as it is for when things have gone wrong."""
    from olai.registry.champions import roll_back
    from olai.webhook import announce

    move = roll_back(name)
    assert move.version is not None
    announce("rolled_back", name, move.reason, move.version)
    return Decision(model=name, version=move.version, promoted=True, champion=move.version, reason=move.reason)


def _import_for(recipe: Recipe, variants: Sequence[str], rerun: bool) -> None:
    """TensorFlow too, if a network is sure to be trained whatever the dataset turns out to be."""
    from olai.registry.connection import connect
    from olai.registry.versions import list_versions

    with connect():  # a first client is slow to make
        made = {version.variant for version in list_versions(recipe.name)}  # fails at once if MLflow is away
    import_module("olai.flows.pipeline")
    if any(
        rerun or name not in made
        for name in variants
        if not (recipe.variants[name].mix or recipe.variants[name].optional)
    ):
        with without_keras():
            import_module("olai.training.trainer")
