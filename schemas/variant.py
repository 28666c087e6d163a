"""One variant of a recipe: a tokenizer, a network and a training plan, or a mix built on another variant."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from olai.schemas.bundle import Architecture
from olai.schemas.frozen import Frozen
from olai.schemas.kinds import CellKind, TokenizerKind

BUDGETS = ("seconds", "steps", "passes")
DEFAULT_SECONDS = 60.0


class TokenizerSettings(Frozen):
    """How text becomes tokens. Every kind is lossless."""

    kind: Literal["auto", TokenizerKind] = "auto"
    """`auto` is `bpe` for a large corpus and else `characters`. `letters` is a to z and the space."""
    size: int | None = Field(None, ge=32, le=50_000)
    """Most tokens in the vocabulary. Rarer ones are spelled out. Left out, 4,000, or 2,048 where `auto` is `bpe`."""


class Network(Frozen):
    """The shape of the recurrent network."""

    cell: CellKind = "lstm"
    """The recurrent cell of every layer."""
    units: int | None = Field(None, ge=1, le=4096)
    """Units per layer. Left out, it is sized to the corpus and the budget."""
    layers: Annotated[int, Field(ge=1, le=8)] | Literal["auto"] = 1
    """More than one makes a stacked network. `auto` is two over characters, and one over longer tokens."""
    embedding: int | None = Field(None, ge=1, le=4096)
    """Width of a token's embedding. Left out, a token selects a row of the first layer, as a one-hot input would."""
    tied: bool = False
    """The output layer reuses the embedding."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """Share of outputs and recurrent weights dropped in training. Left out, it follows the number of passes."""
    structure: Literal["many-to-many", "many-to-one", "one-to-many"] = "many-to-many"
    """A loss at every position; only after a window; or a whole document from its label."""
    window: int | None = Field(None, ge=1, le=256)
    """Tokens seen before each prediction. Left out, state is carried through the whole document."""
    padding: Literal["left", "right"] = "left"
    """The side on which a window is filled while the document is shorter than it."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.tied and self.embedding is None:
            raise ValueError("tied weights need an embedding: set network.embedding")
        if self.structure == "many-to-one" and self.window is None:
            raise ValueError("many-to-one needs a window: set network.window")
        if self.padding == "right" and self.structure != "many-to-one":
            raise ValueError("only a many-to-one window can be padded on the right")
        return self

    def architecture(self) -> Architecture:
        """As a bundle stores it. `units` and `layers` must have been chosen."""
        return Architecture.model_validate(self.model_dump())


class Training(Frozen):
    """The budget and the optimiser. Give one of `seconds`, `steps` and `passes`; with none it is 60 seconds."""

    seconds: float | None = Field(None, gt=0)
    """Time to train for. It becomes a number of steps, which follows the machine's pace and is logged."""
    steps: int | None = Field(None, ge=1)
    """Steps to train for. With the same seed, the weights are the same."""
    replans: tuple[tuple[PositiveInt, PositiveInt], ...] = ()
    """Logged by a time budget, so that `steps` repeats it: each step at which the plan changed, with its old total."""
    passes: float | None = Field(None, gt=0)
    """Passes over the training split."""
    most_passes: float | None = Field(None, gt=0)
    """Shortens a time budget that would read a small corpus more often than this, or than it has tokens per symbol."""
    characters: int | None = Field(None, ge=1000)
    """Train on a sample of about this many characters of the training split. Left out, on all of it."""
    batch_size: int = Field(32, ge=1, le=4096)
    """Sequences in a step."""
    threads: int | None = Field(None, ge=1, le=256)
    """Most parts of a batch that are computed side by side. Left out, one for each core and 8 sequences."""
    unroll: int | None = Field(None, ge=1, le=1024)
    """Tokens of each sequence in a step, when state is carried. Left out, 64, or 32 longer tokens without `steps`."""
    stride: int = Field(1, ge=1)
    """Tokens between the starts of windows, when the network has a window."""
    optimizer: Literal["muon", "adam", "rmsprop"] = "muon"
    """`rmsprop` is the reference models' way: Keras's initial weights and a constant rate."""
    learning_rate: float | None = Field(None, gt=0, le=10)
    """The peak rate. Left out, it is 0.07 and lower for long runs and warm starts, or 0.001 for `rmsprop`."""
    weight_decay: float | None = Field(None, ge=0, le=10)
    """Decoupled decay. Left out, it follows the rate."""
    clip: float = Field(1.0, gt=0)
    """Largest norm of the gradient."""
    validations: int = Field(10, ge=1, le=10_000)
    """Times that the network is scored on validation text, sampled and checkpointed; fewer in a tight time budget."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many validations with no gain."""
    warm_start: str | None = None
    """A version to start from, in any form of MODEL, or `base:english`."""
    retraining_share: float | None = Field(None, gt=0, le=1)
    """Share of the budget that a schedule's warm start gets. Left out, it follows how much of the text is new."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Fixes the initial weights, the order of the text and the dropout."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if len(given := [key for key in BUDGETS if getattr(self, key) is not None]) > 1:
            raise ValueError(f"{' and '.join(given)} are each a budget: keep one")
        starts = [step for step, _ in self.replans]
        if starts != sorted(set(starts)) or any(step >= min(old, self.steps or 0) for step, old in self.replans):
            raise ValueError("replans does not go with these steps: copy both from a version's settings, or remove it")
        return self

    def with_share(self, share: float) -> Self:
        """The same training with a share of its budget and of its validations."""
        if share == 1:
            return self
        seconds = None if self.steps or self.passes else self.seconds or DEFAULT_SECONDS
        amounts = {"seconds": seconds, "passes": self.passes, "most_passes": self.most_passes}
        counts = {"steps": self.steps, "validations": self.validations}
        return self.model_copy(
            update={key: round(value * share, 6) for key, value in amounts.items() if value}
            | {"replans": ()}
            | {key: max(round(value * share), 1) for key, value in counts.items() if value}
        )


class Mix(Frozen):
    """An n-gram mixed with another variant's network, which is not trained again."""

    of: str
    """The variant whose network is mixed."""
    cache: bool = False
    """Also predict from what the current document has said so far, in scores and `complete`."""
    cache_in_samples: bool = False
    """In samples too, so that code uses the names that it has declared. Prose then repeats itself."""


class Variant(Frozen):
    tokenizer: TokenizerSettings = TokenizerSettings()
    network: Network = Network()
    training: Training = Training()
    mix: Mix | None = None
    optional: bool = False
    """Pass over this variant and its mixes unless its warm start predicts the corpus well enough to help."""

    def given(self) -> dict[str, Any]:
        """The sections, without what training is to choose."""
        return {
            name: {key: value for key, value in section.items() if value not in ("auto", ())}
            for name, section in self.model_dump(exclude_none=True, exclude={"optional"}).items()
        }
