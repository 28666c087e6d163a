"""The `[corpus]` section of a recipe."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self, get_args
from urllib.parse import unquote

from pydantic import Field, field_serializer, field_validator, model_validator

from olai.schemas.frozen import Frozen

URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]+://)(?:[^/]*@|[^/:]*:(?!\d+/)[^@]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)", re.IGNORECASE
)


def public(source: str) -> str:
    """The source as it may be printed or stored: a URL loses its user, password and query."""
    url = URL.match(source)
    return "".join(url.groups()) if url else source


def file_name(url: str) -> str:
    parts = URL.match(url)
    return (PurePosixPath(unquote(parts["path"])).name or parts["host"]) if parts else url


class Sources(Frozen):
    """What every kind of corpus has."""

    sources: tuple[str, ...] = ()
    """Files, folders, globs, archives or URLs (which may end in `#sha256=HEX`). `--source` replaces them."""
    encoding: str | None = None
    """The files' encoding, such as `cp1251` or `big5`. UTF-8, UTF-16 and Western files need none."""
    validation: float = Field(0.1, gt=0, lt=0.5)
    """Share of the documents that picks checkpoints and variants."""
    test: float = Field(0.1, gt=0, lt=0.5)
    """Share of the documents kept for reports and the gate."""

    @field_serializer("sources", when_used="json")
    def _without_secrets(self, sources: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(public(source) for source in sources)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except (LookupError, UnicodeError):
            raise ValueError("is not a text encoding: try utf-8, cp1250, cp1251, gb18030 or shift_jis") from None
        return name


class Records(Sources):
    """A corpus that may come as JSON, JSON Lines, CSV or Parquet."""

    text: str | None = Field(None, min_length=1)
    """The column, key or JMESPath that holds the text. Worked out from the data if left out."""
    label: str | None = Field(None, min_length=1)
    """The column, key or JMESPath that holds each text's label. A kural's is its chapter if left out."""


class Passages(Sources):
    """A corpus that may hold texts too long to be one document."""

    passage_characters: int = Field(3000, ge=100, le=100_000)
    """Mean length of the documents that running text is cut into."""


class Poems(Records):
    kind: Literal["poems"]
    verse: Literal["any", "kural"] = "any"
    """`kural` takes only two-line Tamil verse, and refuses a source that has none."""


class Gutenberg(Passages):
    kind: Literal["gutenberg"]
    words: bool = False
    """Keep only the words of 4 to 9 letters a-z, lower-cased and joined by spaces."""
    examples: int = Field(0, ge=0)
    """With `words`: stop at this many next-letter examples and slice them in order. 0 takes all, split by hash."""

    @model_validator(mode="after")
    def _examples_are_of_words(self) -> Self:
        if self.examples and not self.words:
            raise ValueError("examples counts the prefixes of words: set words = true, or examples = 0")
        return self


class Java(Sources):
    kind: Literal["java"]
    comments: bool = False
    """Keep comments."""
    blank_lines: bool = False
    """Keep blank lines."""


class Text(Records, Passages):
    kind: Literal["text"]
    layout: Literal["auto", "running", "items"] = "auto"
    """`running` cuts the text into passages; `items` makes a document of each line or row; `auto` looks at it."""
    characters: int = Field(0, ge=0)
    """Keep only this many characters from the start. 0 keeps all."""


# Each kind is a module in corpus/readers/.
Corpus = Annotated[Poems | Gutenberg | Java | Text, Field(discriminator="kind")]
READER_SETTINGS: dict[str, type[Sources]] = {
    get_args(settings.model_fields["kind"].annotation)[0]: settings for settings in get_args(get_args(Corpus)[0])
}
