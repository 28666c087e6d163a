"""Training one variant into a network."""

from pathlib import Path

from filelock import FileLock

from olai.corpus.dataset import Dataset
from olai.evaluation.held_out import HeldOut, training_fingerprints
from olai.inference.bundle import Bundle
from olai.packaging import open_or_discard, write_network
from olai.schemas.bundle import BundleManifest, StoredRecipe, StoredVariant, TrainingRecord
from olai.schemas.recipe import Recipe
from olai.training.checkpoint import CHECKPOINT_FILE, OnTrainingProgress, TrainingState
from olai.training.hyperparameters import training_characters
from olai.training.inputs import TrainingInputs
from olai.training.loop import Loop, Validator

NETWORK_FOLDER = "network"
_DIVERGED = 1.15  # times the initial validation loss


def train(
    recipe: Recipe,
    variant: str,
    dataset: Dataset,
    folder: Path,
    parent: Bundle | None = None,
    report: OnTrainingProgress = lambda progress: None,
) -> Bundle:
    """A bundle of the network alone, in `folder`. Called again, it resumes, or returns what it has finished."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "training.lock"):
        if not (network := open_or_discard(path := folder / NETWORK_FOLDER)):
            inputs = TrainingInputs.prepare(recipe, variant, dataset, folder, parent)
            own = training_fingerprints(dataset, inputs.variant.training.characters)
            held_out = HeldOut(dataset, [own, parent.fingerprints] if parent else [own])
            last = Loop(inputs, Validator(recipe, inputs, held_out), folder, report).run()
            manifest = BundleManifest(
                recipe=StoredRecipe(name=recipe.name, objective=recipe.measure),
                variant=variant,
                settings=StoredVariant.model_validate(last.state.settings.model_dump(exclude={"optional"})),
                datasets=(*(parent.manifest.datasets if parent else ()), dataset.manifest.name),
                running=dataset.manifest.running,
                separator=dataset.manifest.separator,
                labels=inputs.labels,
                parameters=inputs.size.parameters,
                training=_record(last.state, inputs, dataset),
            )
            network = write_network(path, manifest, inputs.tokenizer, last.best, dataset, parent)
        (folder / CHECKPOINT_FILE).unlink(missing_ok=True)
    return network


def _record(state: TrainingState, inputs: TrainingInputs, dataset: Dataset) -> TrainingRecord:
    passes = state.step / inputs.batches.steps_per_pass
    characters = dataset.manifest.splits["train"].characters
    return TrainingRecord(
        steps=state.step,
        best_step=state.best_step,
        seconds=state.clock.seconds,
        tokens_per_second=state.step * inputs.batches.tokens_per_step / state.clock.stepping_seconds,
        passes=passes,
        coverage=min(passes, 1) * training_characters(inputs.variant, dataset.manifest) / characters,
        diverged=(state.trained_loss or 0) > _DIVERGED * state.initial_loss,
    )
