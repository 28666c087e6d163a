"""What the registry holds, in terms that need no MLflow."""

import re
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from olai.schemas.errors import UnknownVersion
from olai.schemas.frozen import Frozen

CHAMPION, CHALLENGER = "champion", "challenger"

# Tags of a version.
VERDICT_TAG = "gate"
SCHEDULED_TAG = "scheduled"  # a schedule made it, and may delete it
ACCEPTED_TAG = "accepted"  # a person promoted it
WARM_START_TAG = "parent"
NETWORK_TAG = "network"  # the version whose network it uses

_FORMS = re.compile(
    r"(?P<name>[^\s/\\@:'\"%.~][^/\\@:'\"%]{0,63})(?:@(?P<alias>[\w-]{1,255})|/(?P<number>\d{1,9}))?", re.A
)


class Address(Frozen):
    """A registry form of MODEL: `kural`, `kural@alias` or `kural/3`."""

    name: str
    alias: str = CHAMPION
    number: int | None = None

    @classmethod
    def parse(cls, model: str) -> Self:
        if not (model.isprintable() and (found := _FORMS.fullmatch(model))):
            raise UnknownVersion(f"{model!r:.80} names no version. Write NAME, NAME@ALIAS or NAME/NUMBER.")
        return cls.model_validate({key: value for key, value in found.groupdict().items() if value})


class Version(Frozen):
    name: str
    number: int
    run_id: str
    created: datetime
    aliases: tuple[str, ...] = ()
    tags: dict[str, str] = Field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name}/{self.number}"

    @property
    def variant(self) -> str:
        return self.tags.get("variant", "")

    @property
    def dataset(self) -> str:
        return self.tags.get("dataset", "")


class Alert(Frozen):
    """What a person should know of a model. It stands until a run finds that it no longer holds."""

    event: Literal["held", "behind", "failed"]
    version: int | None
    """The candidate that is not served."""
    champion: int | None
    reason: str
    causes: tuple[str, ...]
    """While these stay the same, the alert is not announced again."""


class RegisteredModel(Frozen):
    name: str
    description: str
    aliases: dict[str, int]
    updated: datetime
    alert: Alert | None = Field(None, exclude=True)  # it may quote the corpus, and the model server lists these

    @property
    def champion(self) -> int | None:
        return self.aliases.get(CHAMPION)


Action = Literal["promoted", "forced", "rolled back", "moved in MLflow"]


class Move(Frozen):
    """One change of a model's champion."""

    format: Literal[1] = 1
    action: Action
    version: int | None
    """None if the alias was removed."""
    previous: int | None
    reason: str
    at: datetime
