"""Which field of some records holds the text or label: the one that the recipe names, or the one that clearly does."""

import itertools
import re
import shlex
import statistics
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from olai.corpus import verse
from olai.corpus.fields import Field, Origin, Place, joined_lines, lines_text, together
from olai.schemas.errors import BadSource

_PROJECTION = re.compile(r"\[\s*[]*?]|\*|\[[^]]*:")


def _word_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})s?\b", re.VERBOSE)


_THE_WORK = _word_pattern("""
    text|poem|poetry|line|paragraph|stanza|verse|content|body|lyric|couplet|kurr?al|thirukkural|doha|haiku|sonnet
    |shloka|sloka|quote|original|sentence|குறள்|正文|内容""")
_ABOUT_THE_WORK = _word_pattern("""
    transl\\w*|trans|explan\\w*|meaning|comment\\w*|note|summary|desc\\w*|intro\\w*|gloss\\w*|paraphrase|interpretation|analysis
    |roman\\w+|pinyin|urai|vilakk?am|porul|arth|bio\\w*|உரை|விளக்கம்|பொருள்""")
_CATALOGUE = _word_pattern(
    "id|uuid|slug|url|link|title|name|author|poet|tag|keyword|categor\\w+|source|date|chapter|section"
)
_IDENTIFIER = re.compile(r"\w+://\S+|[\W\d_]*|(?=.*[\d/_])[!-~]+|(?=.*\d{4})[\W\d]*\w+[\W\d]*", re.DOTALL)
_SHORTEST_MEAN_CHARACTERS = 12
_KURAL_LIKENESS = 0.6
_CHAPTER_COUPLETS = 10
_MAX_LISTED = 12
_MAX_COMPARED = 50


def couplet_field(fields: Sequence[Field], name: str) -> Field | None:
    """The field that holds kurals, whatever it is called. Two neighbours may hold a line each."""
    own = [found for found in fields if not (found.key and _ABOUT_THE_WORK.search(_name_words(found)))]
    pairs = (joined_lines(pair) for pair in itertools.pairwise(own) if _may_be_two_lines(*pair))
    for group in (own, pairs):
        likely = _distinct(
            [found for found in group if verse.likeness(found.sample) >= _KURAL_LIKENESS][:_MAX_COMPARED]
        )
        if _are_sections(likely):
            return together(likely)
        if len(likely) > 1:
            raise ask_for_field(f"{name} has several fields of two-line Tamil verse", likely)
        if likely:
            return likely[0]
    return None


def text_field(fields: Sequence[Field], name: str) -> Field | None:
    """The field that holds the texts, None if none may, and an error if several may."""
    lines = {id(part) for found in fields for part in found.parts}
    texts = [found for found in fields if id(found) not in lines and _is_text(found)]
    own = [found for found in texts if not _ABOUT_THE_WORK.search(_name_words(found))]
    own.sort(key=lambda found: -len(found.values))
    likely = _distinct([found for found in own if _is_substantial(found)][:_MAX_COMPARED])
    if not likely:  # a list of names, perhaps, but never the titles of a book of translations
        return own[0] if len(own) == len(texts) == 1 else None
    for found in likely:
        if all(_outranks(found, rival) for rival in likely if rival is not found):
            return found
    # Sections of a book look just like its translations, so taking them all is the user's choice.
    options = [*likely, together(likely)] if _are_sections(likely) else likely
    raise ask_for_field(f"{name} has several fields that may hold the text", options)


def chapter_field(fields: Sequence[Field], couplets: Field) -> Field | None:
    """A Tamil field that puts the couplets in groups of ten."""
    for found in fields:
        if couplets.collection.startswith(found.collection) and found.sample and verse.is_tamil(found.sample[0]):
            sizes = Counter(labels_of(couplets, found)).values()
            if len(sizes) > 1 and statistics.median_high(sizes) == _CHAPTER_COUPLETS:
                return found
    return None


def labels_of(texts: Field, labels: Field) -> list[str | None]:
    """For each text, the value in its own record or in the nearest one around that."""
    found = []
    for place in texts.values:
        around = (labels.values.get(place[:length]) for length in range(len(place), 0, -1))
        found.append(" ".join(next(filter(None, around), "").strip().partition("\n")[0].split()) or None)
    return found


def ask_for_field(
    problem: str, fields: Sequence[Field], setting: str = "text", advice: str = "Choose one"
) -> BadSource:
    usable = [found for found in fields if found.sample and (setting == "label" or _is_text(found))]
    listed = sorted(usable, key=lambda found: -len(found.sample))[:_MAX_LISTED]
    options = [
        f"\n  --set {shlex.quote(f'corpus.{setting}={_as_typed(found.expression)}')}"
        f"\n      {len(found.values):,} like: {found.sample[0][:70].replace(chr(10), ' / ')}"
        for found in listed
    ]
    return BadSource(f"{problem}. " + (f"{advice}:{''.join(options)}" if options else "Give --source another file."))


def _as_typed(expression: str) -> str:
    """`--set` reads a value that starts with a quote or bracket as TOML, if it can."""
    return f"({expression})" if expression.startswith(('"', '["')) or expression == "[]" else expression


def _name_words(found: Field) -> str:
    name = found.key or found.collection.rpartition(".")[2]
    return re.sub(r"[\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _are_sections(fields: Sequence[Field]) -> bool:
    return len({found.collection for found in fields}) == len(fields) > 1


def _may_be_two_lines(first: Field, second: Field) -> bool:
    single = all(part.sample and "\n" not in part.sample[0] and _is_text(part) for part in (first, second))
    return single and first.collection == second.collection


def _is_text(found: Field) -> bool:
    """Mostly different from record to record, and not a number, date, address or id."""
    wordy = {text for text in found.sample if not _IDENTIFIER.fullmatch(text[:200])}
    return len(wordy) > len(found.sample) / 3


def _is_substantial(found: Field) -> bool:
    words = _name_words(found).rpartition(".")[2]
    if _CATALOGUE.search(words) and not _THE_WORK.fullmatch(words.split()[-1]):
        return False
    return _evidence(found)[0] or statistics.fmean(map(len, found.sample)) >= _SHORTEST_MEAN_CHARACTERS


def _evidence(found: Field) -> tuple[bool, bool]:
    """Whether it is named like the work, and whether it has lines."""
    lined = sum("\n" in text for text in found.sample) > len(found.sample) / 2
    return bool(_THE_WORK.search(_name_words(found))), lined


def _outranks(found: Field, rival: Field) -> bool:
    if len(rival.values) * 20 <= len(found.values):
        return True  # a preface or a blurb
    if _script(rival) not in (_script(found), "LATIN") or len(found.values) * 20 <= len(rival.values):
        return False  # the rival may be the original
    ours, theirs = _evidence(found), _evidence(rival)
    return ours != theirs and ours[0] >= theirs[0] and ours[1] >= theirs[1]


def _script(found: Field) -> str:
    letters = [letter for letter in "".join(text[:50] for text in found.sample[:20]) if letter.isalpha()]
    return statistics.mode([unicodedata.name(letter, "?").split()[0] for letter in letters] or [""])


def _distinct(fields: Sequence[Field]) -> list[Field]:
    """Without those that repeat another's letters. Of two such, the one with line breaks stays."""
    kept: list[tuple[Field, set[str]]] = []
    for found in sorted(fields, key=lambda found: not _evidence(found)[1]):
        letters = {
            "".join(filter(str.isalpha, re.sub(r"<[^>]*>|\\n", "", text[:400]))) for text in found.values.values()
        }
        if not any(len(letters & other) > 0.8 * len(letters) for _, other in kept):
            kept.append((found, letters))
    return [found for found, _ in kept]


def named_field(setting: str, wanted: str, fields: Sequence[Field], origins: Sequence[Origin]) -> Field | None:
    """None if the records have nothing there."""
    plain = _plain(wanted)
    whole = [found for found in fields if _plain(found.expression) == plain]
    ending = [found for found in fields if f".{_plain(found.expression).removesuffix('[]')}".endswith(f".{plain}")]
    if len(matches := whole or ending) > 1:
        raise ask_for_field(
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
