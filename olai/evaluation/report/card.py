"""A version's model card, in Markdown."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from olai.evaluation.report.holdings import holdings
from olai.evaluation.report.measures import OBJECTIVES, SCORES, TRAITS
from olai.evaluation.report.templating import render
from olai.schemas.bundle import BundleManifest
from olai.schemas.dataset import DatasetManifest
from olai.schemas.versions import Version

LAST_LINE = "*olai rewrites this card down to here. Notes below this line are kept.*"


@dataclass(frozen=True)
class Lineage:
    parent: str | None = None
    """The version that training started from."""
    network: str | None = None
    """The version whose network a mix uses."""
    report_link: str | None = None


def card(
    version: Version,
    folder: Path,
    manifest: BundleManifest,
    dataset: DatasetManifest | None,
    metrics: Mapping[str, float],
    lineage: Lineage,
) -> str:
    """`dataset` is None if it has been deleted."""
    return render(
        "card.md",
        version=version,
        manifest=manifest,
        dataset=dataset,
        metrics=metrics,
        lineage=lineage,
        held=holdings(folder, manifest),
        objective=OBJECTIVES[manifest.recipe.objective],
        scores=[score for score in SCORES if score.of(metrics, "test") is not None],
        traits=[trait for trait in TRAITS if trait.of(metrics, "samples") is not None],
    )


def with_notes(new_card: str, description: str) -> str:
    """The card, then whatever people have written in the description that it replaces."""
    return f"{new_card}\n\n{LAST_LINE}\n\n{description.split(LAST_LINE, 1)[-1].strip()}".rstrip()
