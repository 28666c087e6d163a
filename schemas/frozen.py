"""The base of every recipe section and manifest."""

from typing import Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, and refuses unknown keys. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def from_tag(cls, tag: str | None) -> Self | None:
        """From JSON in an MLflow tag. None if there is none, a person has edited it, or a newer olai wrote it."""
        try:
            return cls.model_validate_json(tag or "")
        except ValueError:
            return None
