"""The table of forms: a module or package for each `FormName`, with its class as `FORM`, which takes a lexicon.

A form is a kind of text with rules: it masks a sampler, checks a text, and describes one. The one in `pattern` has
no name, since its rules are the user's.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple, Protocol, runtime_checkable

from olai.schemas.kinds import FormName
from olai.schemas.sampling import MAX_LENGTH

Lexicon = dict[str, list[str]]  # what a form keeps of the training text
BASE_WORDS = "base"  # the key under which a lexicon has the words of the base that its network started from


class Example(NamedTuple):
    """A training document."""

    text: str
    label: str | None = None


class Budget(NamedTuple):
    """What a sample may add to its prompt."""

    tokens: int = MAX_LENGTH
    by_character: bool = True
    """Otherwise a token is one or more whole letters, with their signs."""


class Mask(Protocol):
    """A text so far, which can still end in form. It never changes, so any number of samples can start from one."""

    @property
    def cost(self) -> float:
        """Nats charged so far for what the rules allow but the form would rather not have."""

    @property
    def done(self) -> bool:
        """The text is whole, and nothing may follow."""

    def after(self, piece: str) -> "Mask | None":
        """The mask once `piece` is added, or None if the rules forbid it. An empty piece ends the text."""


@dataclass(frozen=True)
class Part:
    """A foot of a couplet, or a line of a method."""

    line: int
    text: str
    name: str = ""
    pattern: str = ""
    fault: str | None = None


@dataclass(frozen=True)
class Description:
    parts: list[Part]
    faults: list[str]
    """Empty if the text is in form."""
    traits: dict[str, bool]
    """What is counted but not required, such as rhyme."""


class Form(Protocol):
    """By itself, a form only guides each token. Its samples stream and stop as others do, and take any prompt."""

    def mask(self, prompt: str, budget: Budget, label: str | None = None) -> Mask | None:
        """None if the form has nothing to say of what follows this prompt."""

    def describe(self, text: str) -> Description: ...

    @staticmethod
    def learn(documents: Iterable[Example], min_count: int) -> Lexicon:
        """It keeps nothing that occurs fewer than `min_count` times."""


@runtime_checkable
class WholeForm(Form, Protocol):
    """A sample is one whole text in it, checked at its end. Its mask raises BadRequest for an unfit prompt."""

    closing: str
    """Where an unmasked sample can be stopped, if its document would go on."""
    tolerance: float
    """Nats by which the mask may overrule the network in a first attempt, before another is begun."""
    approval: str
    """What `olai scan` says of a text that breaks no rule."""
    lines_are_passages: bool

    def check(self, text: str) -> str | None:
        """The first rule that the text breaks, and where."""

    def is_trivial(self, text: str) -> bool:
        """Whether a text in form says so little that another attempt is worthwhile."""

    def context(self, prompt: str) -> str:
        """What the network reads in place of the prompt."""

    def lay_out(self, prompt: str, completion: str) -> str:
        """The completion as it is shown."""

    def trim(self, text: str) -> str:
        """As much of an unmasked sample as was meant for one text in this form."""

    def examples(self, document: str) -> list[str]:
        """The texts of a real document that should be in this form."""

    def passages(self, document: str) -> list[str]:
        """The parts of a training document that no sample may repeat."""


def make_form(name: FormName, lexicon: Lexicon | None = None) -> Form:
    form: Form = import_module(f"{__name__}.{name}").FORM(lexicon or {})
    return form
