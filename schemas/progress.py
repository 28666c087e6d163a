"""What training tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass, field

CHECKPOINT_FILE = "checkpoint.safetensors"  # in a training's folder; its caller may carry it to another machine


@dataclass(frozen=True)
class Progress:
    """Sent a few times a second. `validation` and `samples` are filled when a checkpoint has just been written."""

    step: int
    steps: int
    seconds: float
    metrics: dict[str, float]  # train_loss, learning_rate
    validation: dict[str, float] = field(default_factory=dict)  # validation_bits_per_byte, …
    samples: tuple[str, ...] = ()


# May raise to stop the training, which the same call later resumes from its last checkpoint.
Report = Callable[[Progress], None]
