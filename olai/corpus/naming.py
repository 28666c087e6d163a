"""The field that a recipe names: by its column or key, or by any JMESPath."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from olai.corpus.choosing import refusal
from olai.corpus.fields import Field, Origin, Place, lines_text

_PROJECTION = re.compile(r"\[\s*[]*?]|\*|\[[^]]*:")


def named_field(setting: str, wanted: str, fields: Sequence[Field], origins: Sequence[Origin]) -> Field | None:
    """None if the records have nothing there."""
    plain = _plain(wanted)
    whole = [found for found in fields if _plain(found.expression) == plain]
    ending = [found for found in fields if f".{_plain(found.expression).removesuffix('[]')}".endswith(f".{plain}")]
    if len(matches := whole or ending) > 1:
        raise refusal(
            f"corpus.{setting} is {wanted!r}, which {origins[0].name} has in several places", matches, setting
        )
    if matches:
        return matches[0]
    try:
        expression, many = jmespath.compile(wanted), bool(_PROJECTION.search(wanted))
        trees = enumerate(origin.tree.data for origin in origins)
        values = dict(value for index, data in trees for value in _search(expression, many, data, (index,)))
    except (JMESPathError, RecursionError):
        return None
    return Field("", wanted, values, searched=True) if values else None


def _plain(expression: str) -> str:
    return re.sub(r'[\s"()]', "", expression.replace("[*]", "[]")).lower()


def _search(expression: Any, many: bool, node: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """The expression's texts at the root or, if it finds none there, in each record below."""
    if not isinstance(node, dict | list):
        return
    try:
        result = expression.search(node)
    except (ValueError, TypeError):  # a function or comparison met a value of another type
        result = None
    texts = [lines_text(item) or "" for item in (result if many and isinstance(result, list) else [result])]
    if any(text.strip() for text in texts):
        yield from (((*place, index) if many else place, text) for index, text in enumerate(texts))
        return
    for index, child in enumerate(node.values() if isinstance(node, dict) else node):
        yield from _search(expression, many, child, (*place, index))
