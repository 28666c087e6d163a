"""Registering a bundle as a version, and reading back what was recorded with it."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict

from mlflow.exceptions import MlflowException

from olai.corpus.ingest import ingest
from olai.evaluation.evaluate import Evaluation, SampleRow
from olai.evaluation.labels import Confusion
from olai.home import Home
from olai.inference.bundle import Bundle
from olai.planning import COLD_START_TAG, NETWORK_KEY_TAG, WORK_TAG, ColdStart, Job
from olai.recipes.loading import replaces_source
from olai.recipes.writing import recipe_toml
from olai.registry import runs, versions
from olai.registry.artifacts import find_dataset
from olai.registry.bundles import fetch_bundle
from olai.registry.catalog import OLAI_TAG
from olai.registry.champions import HISTORY_TAG, new_history_run
from olai.registry.connection import connect
from olai.registry.pyfunc import store_model
from olai.registry.runs import CURVE
from olai.report.card import Lineage, card, with_notes
from olai.report.variant import Point, ReportedVariant
from olai.schemas.bundle import BundleManifest
from olai.schemas.corpus import public
from olai.schemas.dataset import DatasetManifest
from olai.schemas.errors import BadRecipe
from olai.schemas.outcome import VariantOutcome
from olai.schemas.recipe import Recipe
from olai.schemas.versions import CHAMPION, NETWORK_TAG, SCHEDULED_TAG, WARM_START_TAG, Version

CARD_FILE = "card.md"
SAMPLES_TABLE, CONFUSIONS_TABLE = "samples.json", "confusions.json"
MARKED_WORDS_TAG = "olai.marked_words"
HEADLINE_METRICS = ("test_bits_per_byte", "test_accuracy")
_RUNS_TRACED = 20


def find_registered(job: Job) -> Version | None:
    return next(iter(versions.list_versions(job.recipe.name, **{WORK_TAG: job.work})), None)


def open_variant_run(job: Job, dataset: DatasetManifest, trained: Version | None, tags: Mapping[str, str]) -> str:
    """The id of the job's MLflow run. `trained` is the version whose network it uses, if it trains none."""
    lineage = {WARM_START_TAG: job.parent, NETWORK_TAG: trained}
    tags = {**tags, "variant": job.variant, **{tag: str(value) for tag, value in lineage.items() if value}}
    run_id = runs.open_run(job.recipe.name, job.variant, job.folder, tags).run_id
    runs.log_settings(run_id, job.settings.model_dump(include={"mix"}) if job.mix_of else job.settings.given())
    runs.log_dataset(run_id, job.recipe.name, dataset)
    runs.log_text(run_id, runs.RECIPE_FILE, recipe_toml(job.recipe))
    return run_id


def register(job: Job, run_id: str, bundle: Bundle, evaluation: Evaluation) -> Version:
    """Unless an earlier try has done so. The version is one write, made last, so it is never seen incomplete."""
    if not (version := find_registered(job)):
        _log_results(run_id, bundle.manifest, evaluation)
        source = store_model(run_id, bundle)
        ensure_model(job.recipe.name, job.recipe.description)
        scores = {name: f"{evaluation.metrics[name]:.4f}" for name in HEADLINE_METRICS if name in evaluation.metrics}
        with connect() as client:
            made = client.create_model_version(job.recipe.name, source, run_id, scores | _tags(job, run_id, bundle))
        version = versions.resolve(f"{made.name}/{made.version}")
    runs.close_run(run_id)
    return version


def _tags(job: Job, run_id: str, bundle: Bundle) -> dict[str, str]:
    tags = {"variant": job.variant, "dataset": job.dataset.name, WORK_TAG: job.work, NETWORK_KEY_TAG: job.network_key}
    tags |= {tag: value for tag, value in runs.read_tags(run_id).items() if tag in (WARM_START_TAG, NETWORK_TAG)}
    if job.scheduled:
        tags[SCHEDULED_TAG] = "true"
    if job.trained and COLD_START_TAG in job.trained.tags and not job.mix_of:
        tags[COLD_START_TAG] = job.trained.tags[COLD_START_TAG]
    elif not (job.mix_of or job.trained or bundle.manifest.training.diverged):
        own = ColdStart(job.dataset.characters, bundle.manifest.settings.network.units)
        tags[COLD_START_TAG] = str(job.cold_start or own)
    return tags


def check_inferred_name(recipe: Recipe) -> None:
    """Files of one name in different folders must not feed one model by accident."""
    made = versions.list_versions(recipe.name) if recipe.name_is_inferred else []
    latest = [version for version in made if CHAMPION in version.aliases or version is made[-1]]
    sources = [old.corpus.sources for version in latest if (old := read_recipe(version))]
    if not sources or not all(replaces_source(old, recipe.corpus.sources) for old in sources):
        return
    if ingest(recipe.corpus, Home.open().path).manifest.name not in {version.dataset for version in made}:  # a copy
        raise BadRecipe(
            f"The model {recipe.name} was trained on {sources[0][0]}, and not on {public(recipe.corpus.sources[0])}. "
            f"Give this source a model of its own with --name, or add --name {recipe.name} to train that one on it."
        )


def check_not_renamed(name: str) -> None:
    """For a name with no model. Its work must not be done again because the model was renamed in MLflow."""
    if not (experiment := runs.find_experiment_id(name)):
        return
    made = runs.find_runs(experiment, {}, "tags.variant != ''", "status = 'FINISHED'")[:_RUNS_TRACED]
    listed = ", ".join(f"'{run.info.run_id}'" for run in made)
    with connect() as client:
        holders = {each.name for each in client.search_model_versions(f"run_id IN ({listed})")} if made else set()
    if renamed := [model.name for model in versions.list_models() if model.name in holders]:
        raise BadRecipe(
            f"{name} has been renamed to {renamed[0]} in MLflow. To go on with it, give the run or the schedule "
            f"--name {renamed[0]}. To start a new model called {name}, run once with --rerun."
        )


def ensure_model(name: str, description: str = "") -> None:
    model = versions.find_model(name)
    with connect() as client:
        if model is None:
            history = new_history_run(name)
            try:
                client.create_registered_model(
                    name, {OLAI_TAG: "text model", HISTORY_TAG: history}, description[: versions.MAX_TEXT]
                )
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
                client.delete_run(history)
        elif OLAI_TAG not in client.get_registered_model(name).tags:  # it was made in the MLflow UI
            client.set_registered_model_tag(name, OLAI_TAG, "text model")
        elif description and not model.description:
            client.update_registered_model(name, description[: versions.MAX_TEXT])


def write_card(version: Version) -> None:
    """The model card, as the version's description and as a file of its run. It is written again after each verdict."""
    version, folder, tags = versions.resolve(str(version)), fetch_bundle(version), runs.read_tags(version.run_id)
    manifest, metrics = BundleManifest.read(folder), runs.read_metrics(version.run_id)
    dataset = find_dataset(manifest.datasets[-1])
    link = runs.report_link(tags[runs.PARENT_TAG]) if runs.PARENT_TAG in tags else None
    lineage = Lineage(tags.get(WARM_START_TAG), tags.get(NETWORK_TAG), link)
    text = card(version, folder, manifest, dataset.manifest if dataset else None, metrics, lineage)
    if runs.DESCRIPTION_TAG not in tags:
        runs.set_tags(version.run_id, {runs.DESCRIPTION_TAG: text.partition("\n")[0]})
    runs.log_text(version.run_id, CARD_FILE, text)
    description = with_notes(text, versions.read_description(version))
    if len(description) <= versions.MAX_TEXT:  # or notes would be cut
        versions.describe_version(version, description)


def read_recipe(version: Version) -> Recipe | None:
    """The recipe that a version was made with. None if its run lacks it, or a newer olai wrote it."""
    text = runs.read_text(version.run_id, runs.RECIPE_FILE) if version.run_id else None
    try:
        return Recipe.model_validate(tomllib.loads(text or ""))
    except ValueError:
        return None


def read_outcome(version: Version, skipped: bool) -> VariantOutcome:
    metrics = {key: value for key, value in runs.read_metrics(version.run_id).items() if not key.startswith(CURVE)}
    return VariantOutcome(
        name=version.variant,
        version=version.number,
        run_id=version.run_id,
        parameters=int(metrics.pop("parameters")),
        train_seconds=metrics.pop("train_seconds"),
        tokens_per_second=metrics.pop("tokens_per_second"),
        coverage=metrics.pop("coverage"),
        metrics=dict(sorted(metrics.items())),
        skipped=skipped,
        parent=runs.read_tags(version.run_id).get(WARM_START_TAG),
    )


def read_for_report(recipe: Recipe, variant: VariantOutcome) -> ReportedVariant:
    version, run_id = versions.resolve(f"{recipe.name}/{variant.version}"), variant.run_id
    seconds, values = (runs.read_curve(run_id, CURVE + key) for key in ("seconds", f"validation_{recipe.measure}"))
    marked, is_labelled = runs.read_tags(run_id).get(MARKED_WORDS_TAG), "test_label_accuracy" in variant.metrics
    return ReportedVariant(
        variant,
        fetch_bundle(version),
        curve=[Point(step, seconds[step], value) for step, value in values.items() if step in seconds],
        samples=[SampleRow(**row) for row in runs.read_table(run_id, SAMPLES_TABLE)],
        confusions=[Confusion(**row) for row in runs.read_table(run_id, CONFUSIONS_TABLE)] if is_labelled else (),
        marked_words=int(marked) if marked else None,
        tags=version.tags,
    )


def _log_results(run_id: str, manifest: BundleManifest, evaluation: Evaluation) -> None:
    runs.log_settings(run_id, manifest.settings.model_dump())  # what the recipe left open, the steps among it
    seconds = manifest.mixing_seconds if manifest.settings.mix else manifest.training.seconds
    training = manifest.training.model_dump(exclude={"seconds"}) | {"train_seconds": seconds}
    runs.log_metrics(run_id, {"parameters": manifest.parameters, **training, **evaluation.metrics})
    runs.log_table(run_id, SAMPLES_TABLE, map(asdict, evaluation.samples))
    runs.log_table(run_id, CONFUSIONS_TABLE, map(asdict, evaluation.confusions))
    runs.set_tags(run_id, {MARKED_WORDS_TAG: str(evaluation.marked_words)})
