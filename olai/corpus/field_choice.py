"""Which field of some records holds the text or label: the one that the recipe names, or the one that clearly does."""

import itertools
import re
import shlex
import statistics
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from olai.corpus import verse
from olai.corpus.fields import Field, Place, joined_lines, lines_text, together
from olai.corpus.formats import Tree
from olai.corpus.splitting import MIN_DOCUMENTS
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
_CATALOGUE = _word_pattern("title|name|author|poet|tag|keyword|categor\\w+|source|chapter|section")
_ID = _word_pattern("id|uuid|guid|slug|url|link|date")
_LABEL = _word_pattern("category|label|class|genre")
# An address, a number, a hash or a date.
_IDENTIFIER = re.compile(r"\w+://\S+|[\W\d_]*|(?=.*\d)[\da-f-]{8,}|(?=.*\d{4})[\W\d]*\w+[\W\d]*\w?", re.DOTALL)
_LINE_CHARACTERS, _SUBSTANTIAL_CHARACTERS = 12, 40
_KURAL_LIKENESS = 0.6
_CHAPTER_COUPLETS = 10
_MAX_LISTED = 12
_MAX_COMPARED = 50


def couplet_field(fields: Sequence[Field], name: str) -> Field | None:
    """The field that holds kurals, whatever it is called. Two neighbours may hold a line each."""
    own = [found for found in fields if not (found.key and _ABOUT_THE_WORK.search(_name_words(found)))]
    pairs = (joined_lines(pair) for pair in itertools.pairwise(own) if _may_be_two_lines(*pair))
    for group in (own, pairs):
        likely = _distinct([found for found in group if verse.likeness(found.sample) >= _KURAL_LIKENESS])
        if _are_sections(likely):
            return together(likely)
        if len(likely) > 1:
            raise ask_for_field(f"{name} has several fields of two-line Tamil verse", likely)
        if likely:
            return likely[0]
    return None


def text_field(fields: Sequence[Field], name: str) -> Field | None:
    """The field that holds the texts, None if none may, and an error if several may."""
    texts = possible_texts(fields)
    most = max((len(found.values) for found in texts), default=0)
    texts = [found for found in texts if not _is_blurb(found, most)]
    own = [found for found in texts if not _ABOUT_THE_WORK.search(_name_words(found))]
    likely = _distinct(sorted(filter(_is_substantial, own), key=lambda found: -len(found.values)))
    if not likely:  # a list of names, perhaps, but never the titles of a book of translations
        return texts[0] if len(texts) == 1 else None
    for found in likely:
        if all(_outranks(found, rival) for rival in likely if rival is not found):
            return found
    # Sections of a book look just like its translations, so taking them all is the user's choice.
    options = [*likely, together(likely)] if _are_sections(likely) else likely
    raise ask_for_field(f"{name} has several fields that may hold the text", options)


def possible_texts(fields: Sequence[Field]) -> list[Field]:
    """Numbered fields count as one if they may be lines, as `Line1` and `Line2` may and `Type1` and `Type2` may not."""
    joined = [found for found in fields if found.parts and all(_may_be_a_line(p) for p in found.parts if p.sample)]
    lines = {part for found in joined for part in found.parts}
    return [found for found in fields if (found in joined if found.parts else found not in lines) and _is_text(found)]


def chapter_field(fields: Sequence[Field], couplets: Field) -> Field | None:
    """A Tamil field that puts the couplets in groups of ten."""
    for found in fields:
        if couplets.collection.startswith(found.collection) and found.sample and verse.is_tamil(found.sample[0]):
            sizes = Counter(labels_of(couplets, found)).values()
            if len(sizes) > 1 and statistics.median_high(sizes) == _CHAPTER_COUPLETS:
                return found
    return None


def label_fields(fields: Sequence[Field], text: Field) -> tuple[Field | None, list[Field]]:
    """The field that its name shows to be the label, if one does, and all that put the texts in a few groups."""
    beside = [found for found in fields if found.collection == text.collection and not found.parts]
    few = [found for found in beside if found is not text and 0 < len(set(found.sample)) <= len(found.sample) / 3]
    named = [found for found in few if _LABEL.fullmatch(_name_words(found).strip())]
    return named[0] if len(named) == 1 else None, [found for found in few if len(set(found.sample)) > 1]


def labels_of(texts: Field, labels: Field) -> list[str | None]:
    """For each text, the values within its own record, or else in the nearest one around that, joined by commas."""
    depth = len(next(iter(texts.values)))
    values: dict[Place, list[str]] = defaultdict(list)
    for place, value in labels.values.items():
        values[place[:depth]] += [" ".join(line.split()) for line in value.splitlines() if line.strip()]
    around = ((values.get(place[:length]) for length in range(len(place), 0, -1)) for place in texts.values)
    return [", ".join(next(filter(None, each), ())) or None for each in around]


def ask_for_field(
    problem: str, fields: Sequence[Field], setting: str = "text", advice: str = "Choose one"
) -> BadSource:
    usable = [found for found in fields if found.sample and (setting == "label" or _wordy(found))]
    listed = sorted(usable, key=lambda found: -len(set(found.sample)))[:_MAX_LISTED]
    options = [
        f"\n  {as_option(setting, found)}"
        f"\n      {len(found.values):,} like: {found.sample[0][:70].replace(chr(10), ' / ')}"
        for found in listed
    ]
    return BadSource(f"{problem}. " + (f"{advice}:{''.join(options)}" if options else "Give --source another file."))


def as_option(setting: str, found: Field) -> str:
    """`--set` reads a value that starts with a quote or bracket as TOML, if it can."""
    needs_brackets = found.expression.startswith(('"', '["')) or found.expression == "[]"
    return "--set " + shlex.quote(f"corpus.{setting}={f'({found.expression})' if needs_brackets else found.expression}")


def _name_words(found: Field) -> str:
    name = found.key or found.collection.rpartition(".")[2]
    return re.sub(r"[\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _are_sections(fields: Sequence[Field]) -> bool:
    return len({found.collection for found in fields}) == len(fields) > 1


def _may_be_two_lines(first: Field, second: Field) -> bool:
    single = all(
        part.sample and "\n" not in part.sample[0] and verse.is_tamil(part.sample[0]) for part in (first, second)
    )
    return single and first.collection == second.collection and _is_text(first) and _is_text(second)


def _wordy(found: Field) -> set[str]:
    return {text for text in found.sample if not _IDENTIFIER.fullmatch(text[:200])}


def _is_text(found: Field) -> bool:
    """Words that mostly differ from record to record, or that are named as the text."""
    words, different = _name_words(found).rpartition(".")[2], len(_wordy(found))
    is_named_so = different >= MIN_DOCUMENTS and _THE_WORK.fullmatch(words)
    return bool(is_named_so) or (different > len(found.sample) / 3 and not _ID.search(words))


def _may_be_a_line(found: Field) -> bool:
    return _is_text(found) and (_evidence(found)[0] or statistics.fmean(map(len, found.sample)) >= _LINE_CHARACTERS)


def _is_blurb(found: Field, most_values: int) -> bool:
    """A title or description that stands beside a collection."""
    return len(found.values) == 1 and most_values >= MIN_DOCUMENTS and len(found.sample[0]) < 1000


def _is_substantial(found: Field) -> bool:
    words = _name_words(found).rpartition(".")[2]
    if _CATALOGUE.search(words) and not _THE_WORK.fullmatch(words.split()[-1]):
        return False
    return any(_evidence(found)) or statistics.fmean(map(len, found.sample)) >= _SUBSTANTIAL_CHARACTERS


def _evidence(found: Field) -> tuple[bool, bool]:
    """Whether it is named like the work, and whether it has lines."""
    lined = sum("\n" in text for text in found.sample) > len(found.sample) / 2
    return bool(_THE_WORK.search(_name_words(found))), lined


def _outranks(found: Field, rival: Field) -> bool:
    if len(rival.values) * 20 <= len(found.values):
        return True  # a preface
    if _script(rival) not in (_script(found), "LATIN") or len(found.values) * 20 <= len(rival.values):
        return False  # the rival may be the original
    ours, theirs = _evidence(found), _evidence(rival)
    return ours != theirs and ours[0] >= theirs[0] and ours[1] >= theirs[1]


def _script(found: Field) -> str:
    letters = [letter for letter in "".join(text[:50] for text in found.sample[:20]) if letter.isalpha()]
    return statistics.mode([unicodedata.name(letter, "?").split()[0] for letter in letters] or [""])


def _distinct(fields: Sequence[Field]) -> list[Field]:
    """Without those that repeat another's letters, record for record. Of two such, the one with line breaks stays."""
    kept: list[tuple[Field, set[tuple[int, str]]]] = []
    for found in sorted(fields[:_MAX_COMPARED], key=lambda found: not _evidence(found)[1]):
        texts = (re.sub(r"<[^>]*>|\\n", "", text[:400]) for text in itertools.islice(found.values.values(), 300))
        letters = set(enumerate("".join(filter(str.isalpha, text)) for text in texts))
        if not any(len(letters & other) > 0.8 * len(letters) for _, other in kept):
            kept.append((found, letters))
    return [found for found, _ in kept]


def named_field(setting: str, wanted: str, fields: Sequence[Field], trees: Sequence[Tree]) -> Field | None:
    """None if the records have nothing there."""
    plain = _plain(wanted)
    whole = [found for found in fields if _plain(found.expression) == plain]
    ending = [found for found in fields if f".{_plain(found.expression).removesuffix('[]')}".endswith(f".{plain}")]
    if len(matches := whole or ending) > 1:
        raise ask_for_field(
            f"corpus.{setting} is {wanted!r}, which {trees[0].name} has in several places", matches, setting
        )
    if matches:
        return matches[0]
    if re.fullmatch(r"\[[^][]+,[^][]+]", plain):
        parts = [named_field(setting, part, fields, trees) for part in plain[1:-1].split(",")]
        if not all(parts):
            return None
        if len({part.collection for part in parts if part and not part.searched}) == 1:
            return joined_lines([part for part in parts if part])
    try:
        expression, many = jmespath.compile(wanted), bool(_PROJECTION.search(wanted))
        values = dict(
            value for index, tree in enumerate(trees) for value in _search(expression, many, tree.data, (index,))
        )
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
