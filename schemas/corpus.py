"""The `[corpus]` section of a recipe."""

from typing import Annotated, Literal

from pydantic import Field

from olai.schemas.frozen import Frozen


class Sources(Frozen):
    """What every kind of corpus has."""

    sources: tuple[str, ...] = ()
    """Files, folders, globs, archives or URLs. `--source` replaces them."""
    validation: float = Field(0.1, gt=0, lt=0.5)
    """Share of the documents that picks checkpoints and variants."""
    test: float = Field(0.1, gt=0, lt=0.5)
    """Share of the documents kept for reports and the gate."""


class Poems(Sources):
    kind: Literal["poems"]


class Gutenberg(Sources):
    kind: Literal["gutenberg"]


class Java(Sources):
    kind: Literal["java"]


class Text(Sources):
    kind: Literal["text"]


Corpus = Annotated[Poems | Gutenberg | Java | Text, Field(discriminator="kind")]
