"""A pipeline and model registry for small text models.

outcome = olai.run("kural")
print(olai.load("kural").generate("காதல்")[0].text)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from olai.api import promote, rollback, run
    from olai.recipes.loading import load_recipe
    from olai.registry.loading import load
    from olai.schemas.errors import OlaiError

__all__ = ["OlaiError", "load", "load_recipe", "promote", "rollback", "run"]

_MODULES = {"OlaiError": "schemas.errors", "load": "registry.loading", "load_recipe": "recipes.loading"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import olai` costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'olai' has no attribute {name!r}")
    return getattr(import_module(f"olai.{_MODULES.get(name, 'api')}"), name)
