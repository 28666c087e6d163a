"""The state of a training: the checkpoint that resumes it, and the progress that it reports. Needs no TensorFlow."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from olai.inference.stream import Weights
from olai.schemas.frozen import Frozen
from olai.schemas.variant import Variant
from olai.storage import publishing
from olai.training.budget import Clock, TimeBudget

CHECKPOINT_FILE = "checkpoint.safetensors"  # in a training's folder; its caller may carry it to another machine


@dataclass(frozen=True)
class TrainingProgress:
    """Sent a few times a second. `validation` and `samples` are filled when a checkpoint has just been written."""

    step: int
    steps: int
    seconds: float
    metrics: dict[str, float]  # train_loss, learning_rate
    validation: dict[str, float] = field(default_factory=dict)  # validation_bits_per_byte, …
    samples: tuple[str, ...] = ()


# May raise to stop the training, which the same call later resumes from its last checkpoint.
OnTrainingProgress = Callable[[TrainingProgress], None]


class TrainingState(Frozen):
    settings: Variant
    step: int = 0
    clock: Clock = Clock()
    budget: TimeBudget | None = None
    """If it is in seconds. `settings` has the steps that are planned just now."""
    best_step: int = 0
    best_loss: float | None = None
    initial_loss: float
    trained_loss: float | None = None
    """The best after any step, which for a warm start may be worse than `best_loss`."""
    stale_validations: int = 0
    restarts: int = 0
    """After divergence. Each has cut the learning rate."""


@dataclass(frozen=True)
class Checkpoint:
    state: TrainingState
    snapshot: Weights
    best: Weights

    def save(self, folder: Path) -> None:
        arrays = {
            f"{group}/{name}": values for group in ("snapshot", "best") for name, values in getattr(self, group).items()
        }
        state = self.state.model_dump_json()
        with publishing(folder / CHECKPOINT_FILE) as draft:
            draft.write_bytes(save(arrays, {"state": state, "checksum": _checksum(state, arrays)}))

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """One that is missing or damaged only costs the training so far."""
        try:
            with safe_open(folder / CHECKPOINT_FILE, "numpy") as file:
                arrays, notes = {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
            if notes["checksum"] != _checksum(notes["state"], arrays):
                return None
            state = TrainingState.model_validate_json(notes["state"])
        except (FileNotFoundError, KeyError, SafetensorError, ValueError):
            return None
        groups: dict[str, Weights] = {"snapshot": {}, "best": {}}
        for key, values in arrays.items():
            group, name = key.split("/", 1)
            groups[group][name] = values
        return cls(state, **groups)


def _checksum(state: str, arrays: Weights) -> str:
    digest = hashlib.sha256(state.encode())
    for key in sorted(arrays):
        digest.update(arrays[key].tobytes())
    return digest.hexdigest()
