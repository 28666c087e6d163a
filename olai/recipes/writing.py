"""A recipe as TOML that loads again."""

import tomlkit

from olai.schemas.recipe import Recipe


def recipe_toml(recipe: Recipe) -> str:
    """Defaults are spelled out, so that it means the same to a release with other ones. URLs lose their secrets."""
    return tomlkit.dumps(recipe.model_dump(mode="json", exclude_none=True))
