"""Every place in some records where a text could be, each with its JMESPath and its values."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from olai.corpus import limits, verse
from olai.corpus.formats import Tree
from olai.text.normalization import normalize

_SAMPLE_VALUES = 300
_MAX_POEM_LINES = 500
_MANY_POEMS = re.compile(r"(?i).*(poem|kurr?al|couplet|doha|sonnet|haiku|quote|name|title|item)s")
_PARTS_OF_A_POEM = re.compile(r"(?i)lines|stanzas|paragraphs")
_ORDINALS = ("first", "second", "third", "fourth", "one", "two", "three", "four")
_NUMBER = re.compile(rf"(?i)\d{{1,3}}|{'|'.join(_ORDINALS)}")

# The tree's number, then an index for each collection on the way down to the record.
Place = tuple[int, ...]


@dataclass(eq=False)
class Field:
    collection: str  # the JMESPath of the records that hold it
    key: str  # its path within a record
    values: dict[Place, str] = field(default_factory=dict)
    parts: tuple["Field", ...] = ()  # the fields that are its lines
    searched: bool = False  # found by a JMESPath, so its places are its own

    @property
    def expression(self) -> str:
        return ".".join(filter(None, (self.collection, self.key))) or "@"

    @cached_property
    def sample(self) -> list[str]:
        """Some values from all over."""
        filled = [text for text in self.values.values() if text.strip()]
        return [normalize(text[:5000]).strip() for text in filled[:: len(filled) // _SAMPLE_VALUES + 1]]

    @cached_property
    def trees(self) -> set[int]:
        return {place[0] for place in self.values}


def joined_lines(parts: Sequence[Field]) -> Field:
    """The field whose lines are these."""
    places = sorted({place for part in parts for place in part.values})
    values = {place: "\n".join(part.values.get(place, "").strip() for part in parts) for place in places}
    return Field(parts[0].collection, f"[{', '.join(part.key for part in parts)}]", values, tuple(parts))


def together(fields: Sequence[Field]) -> Field:
    """The texts of several collections, one collection after another."""
    values = {(tree, n, *rest): text for n, part in enumerate(fields) for (tree, *rest), text in part.values.items()}
    return Field("", f"[{', '.join(part.expression for part in fields)}][]", values, searched=True)


def lines_text(value: Any) -> str | None:
    """A string, a list of lines or a list of stanzas as one text. None for any other value."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if not isinstance(value, list):
        return None if isinstance(value, dict) else "" if value is None else str(value)
    texts = [lines_text(item) for item in value]
    if None in texts:
        return None
    stanzas = any(isinstance(item, list) or "\n" in str(item).strip() for item in value)
    return ("\n\n" if stanzas else "\n").join(str(text).strip("\r\n") for text in texts)


class FieldIndex:
    """The fields of the trees that were added. Keys that differ only in case are one field."""

    def __init__(self) -> None:
        self.trees: list[Tree] = []
        self.records: Counter[tuple[str, int]] = Counter()  # by collection and tree
        self.size = 0  # in characters, with a charge for each value
        self._fields: dict[tuple[str, str], Field] = {}

    def add(self, tree: Tree) -> None:
        self.trees.append(tree)
        self._record(tree.data, "", (len(self.trees) - 1,), 0)

    def fields(self) -> list[Field]:
        """All of them, and one more for each set that is numbered, such as Line1 and Line2."""
        numbered = defaultdict(list)
        for found in self._fields.values():
            if len(numbers := _NUMBER.findall(found.key)) == 1:
                rank = int(numbers[0]) if numbers[0].isdigit() else _ORDINALS.index(numbers[0].lower()) % 4
                numbered[found.collection, _NUMBER.sub("", found.key).lower()].append((rank, found))
        sets = [sorted(ranked, key=lambda pair: pair[0]) for ranked in numbered.values() if len(ranked) > 1]
        return [*self._fields.values(), *(joined_lines([part for _, part in ranked]) for ranked in sets)]

    def _record(self, node: Any, collection: str, place: Place, depth: int) -> None:
        self.records[collection.lower(), place[0]] += 1
        self._walk(node, collection, "", place, depth)

    def _walk(self, node: Any, collection: str, key: str, place: Place, depth: int) -> None:
        if isinstance(node, dict | list):
            tree = self.trees[place[0]]
            if depth >= limits.NESTING.maximum:
                return
            if isinstance(node, list) and _PARTS_OF_A_POEM.fullmatch(key) and (columns := _transposed(node)):
                node, key = columns, f"{key}[]"
            elif _is_collection(node, key, tree, in_record=tree.row or len(place) > 1):
                path = ".".join(filter(None, (collection, key, "*" if isinstance(node, dict) else "")))
                path += "" if isinstance(node, dict) else "[]"
                for index, item in enumerate(node.values() if isinstance(node, dict) else node):
                    self._record(item, path, (*place, index), depth + 1)
                return
        if isinstance(node, dict):
            for name, value in node.items():
                self._walk(value, collection, f"{key}.{_quoted(name)}" if key else _quoted(name), place, depth + 1)
        else:
            self._put(collection, key, place, lines_text(node) or "")

    def _put(self, collection: str, key: str, place: Place, text: str) -> None:
        if (identity := (collection.lower(), key.lower())) not in self._fields:
            self._fields[identity] = Field(collection, key)
        self._fields[identity].values.setdefault(place, text)
        self.size += len(text) + 100


def _is_collection(node: dict[str, Any] | list[Any], key: str, tree: Tree, in_record: bool) -> bool:
    """Whether the items are records, rather than the keys of one record or the lines of one poem."""
    outermost = tree.alone and not in_record
    if isinstance(node, dict):
        if len(node) < 3 or (tree.row and not key):
            return False
        numbered = all(str(name).isdigit() for name in node)
        alike = max(Counter(map(type, node.values())).values()) >= 0.9 * len(node)
        return alike and (numbered or len(node) >= (8 if outermost else 30))
    if not _only_lines(node) or (not in_record and (not key or len(node) > _MAX_POEM_LINES)):
        return True
    if len(node) < 3:
        return False
    couplets = verse.is_tamil(str(node[0])[:20]) or isinstance(node[0], list)
    if couplets and verse.likeness([lines_text(item) or "" for item in node[:3]]) > 0.5:
        return True
    return bool(_MANY_POEMS.fullmatch(key)) or (outermost and not _PARTS_OF_A_POEM.fullmatch(key))


def _only_lines(node: list[Any], depth: int = 2) -> bool:
    return all(
        depth > 1 and _only_lines(item, depth - 1) if isinstance(item, list) else not isinstance(item, dict)
        for item in node
    )


def _transposed(node: list[Any]) -> dict[str, list[Any]]:
    """Lines that are objects, as one list for each of their keys."""
    if not all(isinstance(item, dict) for item in node):
        return {}
    return {name: [item[name] for item in node if name in item] for name in {name: 0 for item in node for name in item}}


@lru_cache(maxsize=1024)
def _quoted(name: Any) -> str:
    name = str(name).strip()
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
