"""Training one variant into a bundle."""

from pathlib import Path

from filelock import FileLock

from olai.corpus.dataset import Dataset
from olai.evaluation.bundling import BUNDLE_FOLDER, write_trained
from olai.inference.bundle import Bundle
from olai.schemas.bundle import BundleManifest, TrainingRecord
from olai.schemas.progress import CHECKPOINT_FILE, Report
from olai.schemas.recipe import Recipe
from olai.training.checkpoint import Standing
from olai.training.lesson import Lesson
from olai.training.loop import Loop
from olai.training.validation import Validator


def train(
    recipe: Recipe, variant: str, dataset: Dataset, folder: Path, report: Report, parent: Bundle | None = None
) -> Bundle:
    """Publishes `folder/bundle`. Called again with the same folder, it resumes, or returns what it has finished."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "training.lock"):
        if not (folder / BUNDLE_FOLDER).exists():
            lesson = Lesson.prepare(recipe, variant, dataset, folder, parent)
            last = Loop(lesson, Validator(recipe, lesson, dataset), folder, report).run()
            manifest = BundleManifest(
                recipe=recipe,
                variant=variant,
                settings=last.standing.settings,
                datasets=(*(parent.manifest.datasets if parent else ()), dataset.manifest.name),
                running=dataset.manifest.running,
                separator=dataset.manifest.separator,
                labels=lesson.labels,
                parameters=sum(values.size for values in last.best.values()),
                training=_record(last.standing, lesson, dataset),
            )
            write_trained(folder, manifest, lesson.tokenizer, last.best, dataset, parent)
        (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    return Bundle.open(folder / BUNDLE_FOLDER)


def _record(standing: Standing, lesson: Lesson, dataset: Dataset) -> TrainingRecord:
    passes = standing.step / lesson.batches.steps_per_pass
    characters = dataset.manifest.splits["train"].characters
    return TrainingRecord(
        steps=standing.step,
        best_step=standing.best_step,
        seconds=standing.seconds,
        tokens_per_second=standing.step * lesson.batches.tokens_per_step / standing.stepping_seconds,
        passes=passes,
        coverage=min(passes, 1) * min((lesson.variant.training.characters or characters) / characters, 1),
    )
