"""The manifest of a bundle.

It is a schema of its own, apart from the recipe's. It declares only what is read from a bundle and keeps other keys as
they are, so a server opens the bundles of a newer olai that has more settings. A setting that changes how a bundle
predicts needs a new `format`.
"""

from pathlib import Path
from typing import Literal, Self

from pydantic import ConfigDict

from olai.schemas.frozen import Frozen
from olai.schemas.kinds import CellKind, Objective, TokenizerKind
from olai.schemas.sampling import Sampling, Temperature

MANIFEST_FILE = "bundle.json"


class Extensible(Frozen):
    model_config = ConfigDict(extra="allow")


class Architecture(Extensible):
    """A recipe's `network`, with its size chosen."""

    cell: CellKind = "lstm"
    units: int
    layers: int = 1
    embedding: int | None = None
    tied: bool = False
    dropout: float | None = None
    structure: str = "many-to-many"
    window: int | None = None
    padding: Literal["left", "right"] = "left"


class StoredTokenizer(Extensible):
    kind: TokenizerKind


class StoredTraining(Extensible):
    characters: int | None
    seed: int


class StoredMix(Extensible):
    of: str
    cache: bool


class StoredSampling(Sampling, Extensible):
    """The defaults of `generate`, and what a run samples."""

    temperature: Temperature = 0.8
    length: int = 400


class StoredVariant(Extensible):
    tokenizer: StoredTokenizer
    network: Architecture
    training: StoredTraining
    mix: StoredMix | None = None


class StoredRecipe(Extensible):
    name: str
    objective: Objective
    sampling: StoredSampling = StoredSampling()


class TrainingRecord(Extensible):
    """How the training of a network went."""

    steps: int
    best_step: int
    seconds: float
    tokens_per_second: float
    passes: float
    coverage: float
    """Share of the training split that was trained on."""
    diverged: bool = False
    """Every checkpoint was far worse than the weights that training began with."""


class BundleManifest(Extensible):
    format: Literal[1, 2] = 2
    """Format 1 has the whole recipe under `recipe`, and is otherwise the same."""
    recipe: StoredRecipe
    variant: str
    settings: StoredVariant
    """The variant with every open choice made and its budget in steps: training it again gives the same weights."""
    datasets: tuple[str, ...]
    """All that this bundle and its ancestors trained on, its own last."""
    running: bool
    """Documents are cuts from longer texts, so samples have no end of their own."""
    separator: str | None
    """What stands between documents in a text given to `score`."""
    sentence_gap: str | None = None
    """Set for running prose: what the network reads before a sample with no prompt, such as a full stop and a break."""
    code: bool = False
    """The corpus is source code, whose words hold digits and `_`."""
    public: bool | None = None
    """The corpus and any base may be given away. If False, nothing that stands once is kept. None: it was not asked."""
    private_base: bool = False
    """An ancestor trained on another corpus, which is not public."""
    labels: tuple[str, ...] = ()
    """The labels that a one-to-many network knows."""
    parameters: int
    training: TrainingRecord
    mixing_seconds: float = 0
    checksums: dict[str, str] = {}
    """The SHA-256 of each other file. Format 1 has none."""

    def is_base_for(self, model: str) -> bool:
        """Whether a warm start of that model from this bundle starts from another model."""
        return self.recipe.name != model

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / MANIFEST_FILE).read_bytes())


def part_in_words(coverage: float) -> str | None:
    """The share of the training split that a network saw, unless that is all of it. Never rounded to all or none."""
    if coverage >= 1:
        return None
    return f"{min(round(coverage * 100), 99)}%" if coverage >= 0.01 else "under 1%"
