"""From what a user names (a built-in, a file or only sources) and sets with `--set`, to a checked recipe."""

import copy
import glob
import json
import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from olai.recipes.errors import explain, suggestion
from olai.recipes.grammars import read_grammar
from olai.schemas.corpus import SOURCE_KEYS, URL, Text, file_name, public
from olai.schemas.errors import BadRecipe
from olai.schemas.recipe import Recipe, check_source
from olai.schemas.variant import BUDGETS

BUILT_IN_FOLDER = Path(__file__).parent
SCHEME = re.compile(r"[a-zA-Z][\w+.-]+:")  # two letters or more, since one is a drive

Table = dict[str, Any]

SECTIONS_OF_EVERY_VARIANT = ("training", "network", "tokenizer")
_READING_KEYS = [f"corpus.{key}" for key in ("text", "format", "header", "encoding", "line_breaks")]


def built_in_names() -> list[str]:
    return sorted(file.stem for file in BUILT_IN_FOLDER.glob("*.toml"))


def load_recipe(
    recipe: str | Path | None = None,
    sources: str | Path | Sequence[str | Path] = (),
    settings: Mapping[str, object] | Sequence[str] = (),
    name: str | None = None,
) -> Recipe:
    """Read a recipe and apply `--source`, `--set` and `--name`. Its paths come out absolute."""
    given = [sources] if isinstance(sources, str | Path) else sources
    located = [absolute_source(str(source), Path.cwd()) for source in given]
    table = read_table(recipe) if recipe else _table_for(located)
    inferred = None if recipe or name is not None else table["name"]
    changes = [*starmap(as_setting, settings.items())] if isinstance(settings, Mapping) else settings
    if located or any(change.partition("=")[0].strip() == "corpus.sources" for change in changes):
        _forget_public(table)
    for setting in changes:
        apply_setting(table, setting)
    if located and isinstance(table.setdefault("corpus", {}), dict):
        table["corpus"]["sources"] = located
    if name is not None:
        table["name"] = name
    _anchor_paths(table, Path.cwd())
    try:
        loaded = Recipe.model_validate(table)
    except ValidationError as error:
        raise BadRecipe(f"{recipe or table['name']}: {explain(error)}") from None
    for check in loaded.checks.items():
        check_source(*check)
    if loaded.sampling.has_rules:
        from olai.forms.pattern import PatternForm

        PatternForm(loaded.sampling)  # raises now, and not after training
    return loaded.with_inferred_name() if loaded.name == inferred else loaded


def reading_settings(settings: Sequence[str]) -> Text:
    """`--set` for a command that reads a source and has no recipe."""
    table: Table = {"corpus": {}}
    for setting in settings:
        if setting.partition("=")[0].strip() not in _READING_KEYS:
            raise BadRecipe(f"--set {setting:.80} has no bearing on reading. Set one of {', '.join(_READING_KEYS)}.")
        apply_setting(table, setting)
    try:
        return Text.model_validate(table["corpus"] | {"kind": "text", "label": False})
    except ValidationError as error:
        raise BadRecipe(f"corpus.{explain(error)}") from None


def _forget_public(table: Table) -> None:
    """A recipe that calls its own sources public says nothing of those that replace them."""
    if isinstance(corpus := table.get("corpus"), dict) and corpus.get("sources"):
        corpus.pop("public", None)


def choose_variants(recipe: Recipe, names: Sequence[str] = ()) -> list[str]:
    """The variants that `--variant` picks, in the recipe's order; all of them if it picks none."""
    for name in names:
        if name not in recipe.variants:
            raise BadRecipe(f"{recipe.name} has no variant {name!r}. {suggestion(name, recipe.variants)}")
    return [name for name in recipe.variants if name in names or not names]


def recipe_file(recipe: str | Path) -> Path:
    """A built-in name means the built-in, even beside a file or folder of that name."""
    if recipe in built_in_names():
        return BUILT_IN_FOLDER / f"{recipe}.toml"
    file = Path(absolute_source(str(recipe), Path.cwd()))
    if not file.exists():
        raise BadRecipe(
            f"{recipe} is neither a file nor a built-in recipe. {suggestion(str(recipe), built_in_names())}"
        )
    if file.suffix.lower() != ".toml":
        raise BadRecipe(f"{recipe} is not a recipe, which is a .toml file. To train on it, give it as --source.")
    return file


def read_table(recipe: str | Path) -> Table:
    """A recipe's TOML as it is written, with its sources relative to its own folder."""
    file = recipe_file(recipe)
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadRecipe(f"{recipe} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadRecipe(f"{recipe} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadRecipe(f"{recipe} is not valid TOML: {error}.") from None
    _anchor_paths(table, file.parent)
    return table


def absolute_source(source: str, folder: Path) -> str:
    """A source that means the same from any working folder."""
    if not source or (SCHEME.match(source) and not (folder / source).exists()):
        return source
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises on ~typo)
    is_pattern = glob.has_magic(source) and not (folder / path).exists()
    return str(Path(glob.escape(str(folder)) if is_pattern else folder) / path)


def replaces_source(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether the source that a model began with is still there, and is none of the new ones. If not, it has moved."""
    if not old or _identity(old[0]) in map(_identity, new):
        return False
    return bool(SCHEME.match(old[0]) or Path(old[0]).exists() or any(glob.iglob(old[0], recursive=True)))  # noqa: PTH207


def _identity(source: str) -> str:
    return public(source) if SCHEME.match(source) else os.path.realpath(source)


def _anchor_paths(table: Table, folder: Path) -> None:
    variants = table["variants"].values() if isinstance(table.get("variants"), dict) else ()
    for training in (each.get("training") for each in (table, *variants) if isinstance(each, dict)):
        if isinstance(training, dict) and str(training.get("warm_start")).startswith("."):
            training["warm_start"] = str(folder / training["warm_start"])
    if isinstance(checks := table.get("checks"), dict):
        table["checks"] = {
            name: _anchored_check(at, folder) if isinstance(at, str) else at for name, at in checks.items()
        }
    if isinstance(sampling := table.get("sampling"), dict) and isinstance(sampling.get("grammar"), str):
        sampling["grammar"] = read_grammar(sampling["grammar"], folder)  # so that keys and bundles hold its text
    corpus: Any = table.get("corpus")
    for key in SOURCE_KEYS if isinstance(corpus, dict) else ():
        sources = [corpus[key]] if isinstance(corpus.get(key), str) else corpus.get(key)
        if isinstance(sources, list):  # validation names any other fault
            corpus[key] = [absolute_source(item, folder) if isinstance(item, str) else item for item in sources]


def _anchored_check(location: str, folder: Path) -> str:
    return str(folder / os.path.expanduser(location)) if ":" in location else location  # noqa: PTH111


def _table_for(sources: Sequence[str]) -> Table:
    """The general recipe for the sources' kind, named after the first, without the reference models."""
    if not sources:
        raise BadRecipe(f"Name a recipe ({', '.join(built_in_names())} or a .toml file), or give --source.")
    from olai.corpus.detection import kind_of
    from olai.home import Home

    kind = kind_of(sources, Home.open().path)
    table = read_table("text" if kind == "gutenberg" else kind)
    if kind == "gutenberg":
        table["corpus"]["kind"] = kind
    table["variants"] = {name: each for name, each in table["variants"].items() if not name.startswith("classic")}
    name = model_name_for(sources[0])
    return table | {"name": name, "description": f"Writes in the manner of {name}."}


def model_name_for(source: str) -> str:
    """The last part of a source that is no pattern, without its extensions: `/data/My Poems.tar.gz` is `My-Poems`."""
    import regex  # its \w keeps the vowel signs of Indic names

    parts = [file_name(source)] if URL.match(source) else [p for p in Path(source).resolve().parts if "*" not in p]
    stem = parts[-1].lstrip(".").split(".")[0]
    return regex.sub(r"[^\w-]+", "-", stem).strip("-")[:64] or "corpus"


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
    import tomlkit

    if value is None:
        return f"{key}="
    holder = tomlkit.array()  # within an array, tables are written inline
    holder.append(json.loads(json.dumps(value, default=_json_value)))
    return f"{key}={holder.as_string()[1:-1]}"


def _json_value(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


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
