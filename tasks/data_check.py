"""Comparing a run's data with the champion's own, before training and again at the gate."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from olai.evaluation.changes import Inspection, inspect
from olai.evaluation.gate import Contender
from olai.progress import current_reporter
from olai.registry import runs
from olai.registry.artifacts import find_dataset, open_dataset
from olai.registry.bundles import open_version
from olai.registry.versions import find_champion, list_versions, resolve
from olai.schemas.errors import BadBundle
from olai.schemas.outcome import DatasetReference
from olai.schemas.recipe import Gate, Recipe
from olai.schemas.versions import Version
from olai.tasks.step import notify, step


@step("check the data")
def check_data(recipe: Recipe, dataset: DatasetReference) -> dict[str, float]:
    """The figures of drift. Suspect data is trained on all the same, so that a person need only accept the result."""
    champion = find_champion(recipe.name)
    if not (champion and (data := inspect_data(recipe.gate, champion, dataset.name))):
        return {}
    if data.suspicions:
        notify(f"The result will be held, since the data is suspect. {' '.join(data.suspicions.values())}")
    return data.drift


def inspect_data(policy: Gate, champion: Version, dataset: str) -> Inspection | None:
    """None if the dataset is the champion's own. If the champion does not load, another of its dataset stands in."""
    if champion.dataset != dataset:
        for version in _champion_then_peers(champion):
            with suppress(BadBundle):
                return _inspection(policy.model_dump_json(), str(version), version.run_id, dataset)
    return None


def _champion_then_peers(champion: Version) -> Iterator[Version]:
    yield champion
    yield from reversed(list_versions(champion.name, dataset=champion.dataset))


def open_contender(version: Version) -> Contender:
    bundle = open_version(version)
    metrics = runs.read_metrics(version.run_id) if version.run_id else {}
    return Contender(str(version), bundle, find_dataset(bundle.manifest.datasets[-1]), metrics)


@lru_cache(maxsize=1)  # a run asks three times. The run's id tells apart the versions of different registries
def _inspection(policy: str, champion: str, run_id: str, dataset: str) -> Inspection:
    current_reporter().update("Comparing the data with the champion's")
    its = open_contender(resolve(champion))
    usual_bits = its.metrics.get("test_bits_per_byte")
    return inspect(Gate.model_validate_json(policy), its.bundle, usual_bits, its.dataset, open_dataset(dataset))
