"""All that a run needs to go on, in one file that is replaced whole."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from olai.inference.stream import Weights
from olai.schemas.frozen import Frozen
from olai.schemas.progress import CHECKPOINT_FILE
from olai.schemas.variant import Variant


class Standing(Frozen):
    settings: Variant
    step: int = 0
    seconds: float = 0
    stepping_seconds: float = 0
    best_step: int = 0
    best_loss: float | None = None
    stale_validations: int = 0
    setbacks: int = 0
    """Times that the loss was not finite. Each has cut the rate."""


@dataclass(frozen=True)
class Checkpoint:
    standing: Standing
    snapshot: Weights
    best: Weights

    def save(self, folder: Path) -> None:
        arrays = {
            f"{group}/{name}": values for group in ("snapshot", "best") for name, values in getattr(self, group).items()
        }
        partial = folder / f"{CHECKPOINT_FILE}.partial"
        with partial.open("wb") as file:
            file.write(save(arrays, {"standing": self.standing.model_dump_json()}))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / CHECKPOINT_FILE)

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """One that is missing or damaged only costs the training so far."""
        groups: dict[str, Weights] = {"snapshot": {}, "best": {}}
        try:
            with safe_open(folder / CHECKPOINT_FILE, "numpy") as file:
                for key in file.keys():  # noqa: SIM118 (not a dict)
                    group, name = key.split("/", 1)
                    groups[group][name] = file.get_tensor(key)
                return cls(Standing.model_validate_json(file.metadata()["standing"]), **groups)
        except (FileNotFoundError, SafetensorError, ValueError):
            return None
