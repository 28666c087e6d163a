"""A recipe as TOML: spelled out for the record, or with comments for a person to edit."""

import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel

from olai.schemas.corpus import SOURCE_KEYS, public
from olai.schemas.recipe import Recipe


def recipe_toml(recipe: Recipe) -> str:
    """Defaults are spelled out, so that it means the same to a release with other ones. URLs lose their secrets."""
    return tomlkit.dumps(recipe.model_dump(mode="json", exclude_none=True))


def recipe_text(recipe: Recipe, file: Path, found: Mapping[str, Any]) -> str:
    """The `[corpus]` keys that are not set appear as comments, with what was `found` for them or their defaults."""
    folder, keys = file.absolute().parent, recipe.corpus.model_fields_set.intersection(SOURCE_KEYS)
    sources = {key: tuple(_portable(source, folder) for source in getattr(recipe.corpus, key)) for key in keys}
    recipe = recipe.model_copy(update={"corpus": recipe.corpus.model_copy(update=sources)})
    lines = [*_comment(f"Train with `olai run {file.name}`. `olai ingest {file.name}` only reads the corpus."), ""]
    return "\n".join([*lines, *_table_lines(recipe, (), found)]) + "\n"


def _portable(source: str, folder: Path) -> str:
    """A path beside the recipe is written relative to it, so that the two can move together."""
    prefix = f"{folder}{os.sep}"
    return f"./{source.removeprefix(prefix)}" if source.startswith(prefix) else public(source)


def _table_lines(section: BaseModel, path: tuple[str, ...], found: Mapping[str, Any]) -> Iterator[str]:
    fields = type(section).model_fields
    inner: list[tuple[tuple[str, ...], BaseModel]] = []
    for name in sorted(fields, key=lambda name: (name != "kind", name not in section.model_fields_set)):
        value, is_set = getattr(section, name), name in section.model_fields_set
        if isinstance(value, BaseModel):
            inner += [((*path, name), value)] * is_set
        elif isinstance(value, dict) and all(isinstance(each, BaseModel) for each in value.values()):
            inner += [((*path, name, key), each) for key, each in value.items()]
        elif is_set and value is not None:
            yield from (*_comment(fields[name].description), _assignment(name, value))
        elif path == ("corpus",):
            example = found.get(name, "" if value is None else value)
            yield from ("", *_comment(fields[name].description), f"# {_assignment(name, example)}")
    for keys, table in inner:
        yield from ("", f"[{tomlkit.key(keys).as_string()}]", *_table_lines(table, keys, found))


def _assignment(name: str, value: Any) -> str:
    return tomlkit.dumps({name: value}).strip()


def _comment(text: str | None) -> list[str]:
    return textwrap.wrap(text or "", 100, initial_indent="# ", subsequent_indent="# ")
