"""A version's model card, as its description and as a file of its run."""

from olai.evaluation.report.card import Lineage, card, with_notes
from olai.registry import runs, versions
from olai.registry.catalog import resolve
from olai.registry.descriptions import read_description, report_link
from olai.registry.files import fetch_bundle
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.versions import Version
from olai.tasks.datasets import find_dataset
from olai.tasks.step import dispensable

CARD_FILE = "card.md"


@dispensable("A model card")
def write_card(version: Version) -> None:
    """From what the registry holds now, so it is called again after each verdict."""
    version, folder, tags = resolve(str(version)), fetch_bundle(version), runs.read_tags(version.run_id)
    manifest = BundleManifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
    dataset = find_dataset(manifest.datasets[-1])
    link = report_link(tags[runs.PARENT_TAG]) if runs.PARENT_TAG in tags else None
    lineage = Lineage(tags.get("parent"), tags.get("network"), link)
    text = card(
        version, folder, manifest, dataset.manifest if dataset else None, runs.read_metrics(version.run_id), lineage
    )
    if runs.DESCRIPTION_TAG not in tags:
        runs.set_tags(version.run_id, {runs.DESCRIPTION_TAG: text.partition("\n")[0]})
    runs.log_text(version.run_id, CARD_FILE, text)
    if len(description := with_notes(text, read_description(version))) <= versions.MAX_TEXT:  # or notes would be cut
        versions.describe_version(version, description)
