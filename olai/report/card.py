"""A version's model card, in Markdown."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from olai.forms import BASE_WORDS
from olai.inference.bundle import LABELS_FILE, LEXICON_FILE, NGRAM_FILE, PIECES_FILE
from olai.report.findings import OBJECTIVES, SCORES, sample_formats
from olai.report.templating import render
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.dataset import DatasetManifest
from olai.schemas.versions import Version
from olai.text.tokenizer import GRAPHEME

LAST_LINE = "*olai rewrites this card down to here. Notes below this line are kept.*"


@dataclass(frozen=True)
class Lineage:
    parent: str | None = None
    """The version that training started from."""
    network: str | None = None
    """The version whose network it uses without training."""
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
        held=training_text_held(folder, manifest),
        objective=OBJECTIVES[manifest.recipe.objective],
        scores=[score for score in SCORES if score.of(metrics, "test") is not None],
        sample_metrics=sample_formats(metrics),
    )


def with_notes(new_card: str, description: str) -> str:
    """The card, then whatever people have written in the description that it replaces."""
    return f"{new_card}\n\n{LAST_LINE}\n\n{description.split(LAST_LINE, 1)[-1].strip()}".rstrip()


def training_text_held(folder: Path, manifest: BundleManifest) -> dict[str, str]:
    """By file, what can be read of the training text directly. Weights and hashes are not counted."""
    held = {}
    if manifest.settings.mix:
        passages = "repeated phrases" if manifest.public is False else "passages"
        held[NGRAM_FILE] = f"an n-gram's counts, from which {passages} of the training text can be rebuilt"
    has_words = manifest.recipe.sampling.form != "lines" and (folder / LEXICON_FILE).exists()
    lexicon = json.loads((folder / LEXICON_FILE).read_bytes()) if has_words else {}
    if words := {word for key, group in lexicon.items() if key != BASE_WORDS for word in group}:
        held[LEXICON_FILE] = f"a lexicon of {len(words):,} words of the training text"
    if pieces := sum(len(GRAPHEME.findall(piece)) > 1 for piece in json.loads((folder / PIECES_FILE).read_bytes())):
        held[PIECES_FILE] = f"a vocabulary with {pieces:,} words or parts of words of the training text"
    if (folder / LABELS_FILE).exists():
        held[LABELS_FILE] = f"each label's counts of {'repeated ' * (manifest.public is False)}pairs of tokens"
    if manifest.labels:
        held[MANIFEST_FILE] = f"the corpus's {len(manifest.labels):,} labels"
    return held
