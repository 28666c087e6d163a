"""The base of every recipe section and manifest."""

import hashlib

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Immutable, and refuses unknown keys. A field's docstring is its entry in the manual."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def digest(self) -> str:
        """A short name for these settings. Defaults count, since a changed default changes the work."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]
