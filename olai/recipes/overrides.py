"""`--set KEY=VALUE`, applied to a recipe's TOML before it is checked."""

import copy
import json
import tomllib
from collections.abc import Mapping
from typing import Any

from olai.recipes.mistakes import suggestion
from olai.schemas.errors import BadRecipe
from olai.schemas.variant import BUDGETS

Table = dict[str, Any]

SECTIONS_OF_EVERY_VARIANT = ("training", "network", "tokenizer")


def apply_setting(table: Table, setting: str) -> None:
    """A key under `training`, `network` or `tokenizer` holds for every variant. An empty value restores the default."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals or not all(path := key.split(".")):
        raise BadRecipe(f"--set {setting} is not KEY=VALUE. Write it like --set training.seconds=30.")
    variants = table["variants"] if isinstance(table.get("variants"), dict) else {}
    if path[0] == "variants" and len(path) > 2 and path[1] not in variants:
        raise BadRecipe(f"--set {key}: there is no variant {path[1]!r}. {suggestion(path[1], variants)}")
    targets = [["variants", name, *path] for name in variants] if path[0] in SECTIONS_OF_EVERY_VARIANT else [path]
    if path[0] == "training":
        targets.append(path)
    for target in targets:
        _put(table, target, _parse(text), key)


def as_setting(key: str, value: object) -> str:
    """A Python value as `--set` would spell it."""
    return f"{key}={'' if value is None else _toml(value)}"


def _toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def _parse(text: str) -> Any:
    """Lists, tables and quoted strings are TOML. All else stays text, for the key's own type to read."""
    if text.startswith(("[", "{", '"', "'")):
        try:
            return tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            return text  # such as the JMESPath [].lines
    return text or None


def _put(table: Table, path: list[str], value: Any, key: str) -> None:
    *sections, last = path
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise BadRecipe(f"--set {key}: {section} is a value, with no keys of its own. Set {section} itself.")
    if value is None:
        table.pop(last, None)
        return
    if sections[-1:] == ["training"] and last in BUDGETS:
        for budget in BUDGETS:
            table.pop(budget, None)
    table[last] = copy.deepcopy(value)
