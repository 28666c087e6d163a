"""The `[corpus]` section of a recipe."""

import json
import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal, Self, cast, get_args
from urllib.parse import unquote

from pydantic import Field, ValidationInfo, field_serializer, field_validator, model_validator

from olai.schemas.frozen import Frozen

if TYPE_CHECKING:  # it imports Arrow
    from olai.schemas.dataset import Split

URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]+://)(?:[^/]*@|[^/:]*:(?!\d+/)[^@]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)", re.IGNORECASE
)
USUAL_PASSAGE_CHARACTERS = 3000
SOURCE_KEYS = ("sources", "validation_sources", "test_sources")


def public(source: str) -> str:
    """The source as it may be printed or stored: a URL loses its user, password and query."""
    url = URL.match(source)
    return "".join(url.groups()) if url else source


def file_name(url: str) -> str:
    parts = URL.match(url)
    return (PurePosixPath(unquote(parts["path"])).name or parts["host"]) if parts else url


class Sources(Frozen):
    """What every kind of corpus has."""

    kind: str
    sources: tuple[str, ...] = ()
    """Files, folders, globs, archives or URLs (which may end in `#sha256=HEX`). `--source` replaces them."""
    validation_sources: tuple[str, ...] = ()
    """Sources that are the validation split, in place of a share of `sources`."""
    test_sources: tuple[str, ...] = ()
    """Sources that are the test split, in place of a share of `sources`."""
    public: bool = False
    """Exports and replies may give the text away, so a mix keeps its whole n-gram. Other sources undo it."""
    encoding: str | None = None
    """The files' encoding, such as `cp1251` or `big5`. Detected if left out."""
    validation: float = Field(0.1, gt=0, lt=0.5)
    """Share of the documents that picks checkpoints and variants."""
    test: float = Field(0.1, gt=0, lt=0.5)
    """Share of the documents kept for reports and the gate."""

    @property
    def sources_by_split(self) -> "dict[Split, tuple[str, ...]]":
        """Only the splits that have some."""
        named = zip(("train", "validation", "test"), SOURCE_KEYS, strict=True)
        return {cast("Split", split): getattr(self, key) for split, key in named if getattr(self, key)}

    @property
    def all_sources(self) -> tuple[str, ...]:
        return (*self.sources, *self.validation_sources, *self.test_sources)

    @field_serializer(*SOURCE_KEYS, when_used="json")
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
    """A corpus that may come as JSON, a table or Parquet, as well as plain text."""

    format: Literal["auto", "text", "table", "json", "subtitles"] = "auto"
    """What the files hold, if their names and contents mislead. `text` takes every character as it stands."""
    header: bool | None = None
    """Whether a table's first row names its columns. If left out, only where the table shows it."""
    text: str | None = Field(None, min_length=1)
    """The column, key or JMESPath that holds the text, or a list of keys for its lines. Worked out if left out."""
    label: Annotated[str, Field(min_length=1)] | Literal[False] | None = None
    """The same for the label, or `false` for none. If left out, a kural's chapter or a column such as `genre`."""
    layout: Literal["auto", "running", "items", "blocks"] = "auto"
    """A document is a passage of `running` text, each line or row (`items`), or what blank lines divide (`blocks`)."""
    separator: str | None = Field(None, min_length=1)
    """What stands between the documents of plain text, such as `</s>`."""
    line_breaks: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Marks that stand for a line break within a text, such as `<br>` or `$`."""

    @field_validator("text", "label", mode="before")
    @classmethod
    def _as_expression(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, list) and value:
            return f"[{', '.join(json.dumps(key, ensure_ascii=False) for key in value)}]"
        return False if value == "false" and info.field_name == "label" else value  # as `--set` spells it

    @field_validator("line_breaks", mode="before")
    @classmethod
    def _one_or_several(cls, marks: object) -> object:
        return (marks,) if isinstance(marks, str) else marks


class Passages(Sources):
    """A corpus that may hold texts too long to be one document."""

    passage_characters: int | None = Field(None, ge=100, le=100_000)
    """Mean length of the documents that running text is cut into. If left out, 3000, or less for a short text."""


class Poems(Records):
    kind: Literal["poems"]
    layout: Literal["auto", "items", "blocks"] = "auto"
    """In plain text, a poem is each line (`items`) or what blank lines divide (`blocks`)."""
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
        if self.examples and (self.validation_sources or self.test_sources):
            raise ValueError("examples slices one text into all the splits: set examples = 0 to name held-out files")
        return self


class Code(Sources):
    kind: Literal["code"]


class Java(Sources):
    kind: Literal["java"]
    comments: bool = False
    """Keep comments."""
    blank_lines: bool = False
    """Keep blank lines."""


class Text(Records, Passages):
    kind: Literal["text"]
    characters: int = Field(0, ge=0)
    """Keep only this many characters from the start. 0 keeps all."""


# Each kind is a module in corpus/readers/.
Corpus = Annotated[Poems | Gutenberg | Java | Code | Text, Field(discriminator="kind")]
READER_SETTINGS: dict[str, type[Sources]] = {
    get_args(settings.model_fields["kind"].annotation)[0]: settings for settings in get_args(get_args(Corpus)[0])
}
