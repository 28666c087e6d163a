"""Saying what is wrong with a recipe: the key, the value and the nearest valid key."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from olai.schemas.recipe import Recipe
from olai.schemas.variant import Training

NAME_RULE = "a name is up to 64 letters, digits, '_', '.' and '-', and starts with a letter or digit"


def suggestion(given: str, valid: Iterable[str]) -> str:
    names = list(valid)
    if nearest := difflib.get_close_matches(given, names, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from {', '.join(names)}."


def explain(error: ValidationError) -> str:
    """One mistake. An unknown key comes first, since a misspelled key is also a missing one."""
    mistake = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path, valid = _follow(mistake["loc"])
    key = ".".join(path)
    if mistake["type"] == "extra_forbidden":
        return f"{key} is not a key of a recipe. {_nearest_key(path, valid)}"
    return _problem(key, mistake)


def _problem(key: str, mistake: ErrorDetails) -> str:
    context = mistake.get("ctx", {})
    match mistake["type"]:
        case "missing":
            return f"{key} is missing. `olai init --source FILE` writes a whole recipe."
        case "union_tag_not_found":
            return f"{key}.kind is missing. `olai init --source FILE` writes a whole recipe."
        case "union_tag_invalid":
            return f"{key}.kind is {context['tag']!r}. Choose from {context['expected_tags']}."
        case "value_error":
            return f"{key}: {context['error']}." if key else f"{context['error']}."
        case "string_pattern_mismatch" if key == "name" or mistake["loc"][-1] == "[key]":
            problem = NAME_RULE
        case "tuple_type":
            problem = 'it should be a list, written like ["a", "b"]'
        case "model_type" | "dict_type" | "model_attributes_type":
            problem = "it should be a table of keys"
        case _:
            problem = mistake["msg"].replace("Input", "it", 1)
    return f"{key} is {mistake['input']!r:.80}, but {problem}."


def _nearest_key(path: list[str], valid: list[str]) -> str:
    """A key of the same section, or else the section in which this very key belongs."""
    *sections, given = path
    if difflib.get_close_matches(given, valid, n=1, cutoff=0.75) or not (elsewhere := _sections_with(given)):
        return suggestion(given, valid)
    return f"Did you mean {elsewhere[0]}.{given}?" if elsewhere[0] not in sections else suggestion(given, valid)


def _sections_with(key: str) -> list[str]:
    def search(name: str, annotation: Any) -> Iterator[str]:
        for model in _models_in(annotation):
            if key in model.model_fields:
                yield name
            for inner, field in model.model_fields.items():
                yield from search(inner, field.annotation)

    return [section for section in search("", Recipe) if section]


def _follow(location: Sequence[int | str]) -> tuple[list[str], list[str]]:
    """The keys that the user wrote on the way to a mistake, and those that are valid beside the last."""
    models: list[type[BaseModel]] = [Recipe]
    path: list[str] = []
    fields: dict[str, Any] = {}
    for part in (str(part) for part in location if part not in ("[key]", "constrained-int")):
        if len(models) > 1:  # pydantic names the corpus's kind, which is no key
            models = [model for model in models if part in get_args(model.model_fields["kind"].annotation)]
            continue
        fields = {name: field.annotation for model in models for name, field in model.model_fields.items()}
        if not path:
            fields["training"] = Training
        if part in fields and path[-1:] != ["variants"]:
            models = _models_in(fields[part])
        path.append(part)
    return path, list(fields)


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    inner = get_args(annotation)[:1] if get_origin(annotation) is Annotated else get_args(annotation)
    return [model for each in inner for model in _models_in(each)]
