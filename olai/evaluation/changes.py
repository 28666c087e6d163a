"""How a corpus has changed since a version was trained on it, and whether the change looks like damage."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, get_args

import numpy as np

from olai.corpus.dataset import Dataset, Document
from olai.evaluation.comparison import cumulative_bits
from olai.evaluation.held_out import not_trained_on
from olai.evaluation.overlap import overlaps
from olai.inference.bundle import Bundle
from olai.schemas.dataset import Split
from olai.schemas.recipe import Gate
from olai.text.tokenizer import utf8

SPLITS: tuple[Split, ...] = get_args(Split)

_KEPT_WORDS = 5  # text is still there if it lies in a run of so many words that the other corpus has
_COMPARED_CHARACTERS = 2_000_000  # of more that were added or removed, a sample
_SCORED_CHARACTERS = 100_000
_BLOCK_BYTES = 200  # strangeness is measured in blocks, and it takes at least one block's worth to matter
_MIN_EXTRA_BITS = 2.5  # a byte. Code is so predictable that twice its usual bits is ordinary
_STRANGE_SHARE_OF_NEW, _STRANGE_SHARE_OF_ALL = 0.25, 0.02  # either is too much
_MAX_DUPLICATES_RISE = 0.25  # in the share of the source's records that are dropped as duplicates
_RATE_RISE = 10  # times as often as in the champion's corpus, which may well be about web pages
# Of the reasons for which ingestion drops a file.
_UNREADABLE = ("binary file", "not plain text", "broken file", "broken Java", "merge markers")
_DOCUMENTS_NAMED, _QUOTED_CHARACTERS = 3, 40

_TRAILING_BYTE = f"[\x80-\xbf{bytes(range(0x80, 0xA0)).decode('cp1252', 'ignore')}]"


class Damage(NamedTuple):
    """Damage that is too small a part of the new text to show in its bits."""

    name: str
    pattern: re.Pattern[str]
    min_matches: int = 1


DAMAGE = (
    Damage("an HTML page", re.compile(r"""(?<!["'`])<(?:!doctype html|html[\s>])""", re.IGNORECASE)),
    Damage("mojibake", re.compile(f"[ÂÃÄÅÎÏÐÑØÙ]{_TRAILING_BYTE}|[à-ð]{_TRAILING_BYTE}{{2}}|\ufffd"), min_matches=3),
    Damage("one line over and over", re.compile(r"^([^\n]{4,}+\n++)\1{19}", re.MULTILINE)),
)


@dataclass(frozen=True)
class Difference:
    """Between two datasets, in words, so that text which was only moved, rewrapped or cut elsewhere is no change."""

    new_documents: int
    new_share: float
    """Of the later one's text."""
    gone_share: float = 0
    """Of the earlier one's text."""
    gone_from: tuple[str, ...] = ()
    """The sources that lost text, the most first."""
    removes_text: bool = False
    """From any split, since what is held out now may have been trained on before."""


@dataclass(frozen=True)
class Inspection:
    difference: Difference
    drift: dict[str, float]
    suspicions: dict[str, str]
    """By kind, a sentence that says what is wrong and where. Empty if nothing is."""


def difference(before: Dataset | None, after: Dataset) -> Difference:
    """With nothing to compare with, all is new, and anything may have been removed."""
    if before is None:
        return Difference(after.manifest.size.documents, new_share=1, removes_text=True)
    added, removed = _ids(after) - _ids(before), _ids(before) - _ids(after)
    new, gone = _lacking(after, added, before, removed), _lacking(before, removed, after, added)
    sources: Counter[str] = Counter()
    for document, characters in gone.items():
        sources[document.source] += round(characters)
    return Difference(
        len(added),
        new_share=min(sum(new.values()) / after.manifest.size.characters, 1),
        gone_share=min(sum(gone.values()) / before.manifest.size.characters, 1),
        gone_from=tuple(source for source, _ in sources.most_common()),
        removes_text=bool(gone),
    )


def inspect(
    policy: Gate, champion: Bundle, usual_bits: float | None, before: Dataset | None, after: Dataset
) -> Inspection:
    """`before` is the champion's dataset, and `usual_bits` its recorded bits per byte on the test text of that."""
    changed, added = difference(before, after), _ids(after) - (_ids(before) if before else set())
    sample, _ = _sample(after, added, _SCORED_CHARACTERS)
    new = list(not_trained_on(sample, [champion.fingerprints], after.manifest.running))
    drift = {"new_documents": changed.new_documents, "new_share": changed.new_share, "gone_share": changed.gone_share}
    if before and _is_read_anew(policy, before, after, changed):
        return Inspection(changed, drift, {})
    suspicions = {"gone": _too_much_gone(policy, changed)}
    if before:
        suspicions["duplicates"] = _duplicates(before, after)
        suspicions |= {reason: _unreadable(reason, before, after) for reason in _UNREADABLE}
        suspicions |= {damage.name: _damage(damage, added, before, after) for damage in DAMAGE}
    if new and usual_bits:
        blocks = _score_blocks(champion, new)
        bits = sum(block.bits for block in blocks) / sum(block.size for block in blocks)
        drift |= {"new_text_bits_per_byte": bits, "champion_test_bits_per_byte": usual_bits}
        suspicions["strange"] = _too_strange(policy, blocks, usual_bits, changed)
    return Inspection(changed, drift, {kind: sentence for kind, sentence in suspicions.items() if sentence})


@lru_cache(maxsize=2)
def _ids(dataset: Dataset) -> frozenset[str]:
    return frozenset(document.id for document in _documents(dataset))


def _documents(dataset: Dataset, ids: frozenset[str] | None = None) -> Iterator[Document]:
    documents = chain.from_iterable(map(dataset.documents, SPLITS)) if ids is None or ids else ()
    return (document for document in documents if ids is None or document.id in ids)


def _sample(dataset: Dataset, ids: frozenset[str], characters: int) -> tuple[list[Document], float]:
    """About so many characters of these documents, and how many characters each of the sample's stands for."""
    sizes = {document.id: len(document.text) for document in _documents(dataset, ids)}
    picked, size = set(), 0
    for document_id in sorted(sizes, key=lambda each: each[-6:]):
        if size < characters:
            picked.add(document_id)
            size += sizes[document_id]
    return list(_documents(dataset, frozenset(picked))), sum(sizes.values()) / max(size, 1)


def _lacking(own: Dataset, own_ids: frozenset[str], other: Dataset, other_ids: frozenset[str]) -> dict[Document, float]:
    """For the documents with words that the other documents lack, how many characters of `own` that stands for."""
    documents, weight = _sample(own, own_ids, _COMPARED_CHARACTERS)
    others = (document.text for document in _documents(other, other_ids)) if documents else ()
    lacking = {}
    for document, found in zip(documents, overlaps([d.text for d in documents], others, _KEPT_WORDS), strict=True):
        run = min(_KEPT_WORDS, len(found.words))
        kept = {word for start, length in enumerate(found.runs) if length >= run for word in range(start, start + run)}
        if len(kept) < len(found.words):
            lacking[document] = weight * len(document.text) * (1 - len(kept) / len(found.words))
    return lacking


def _is_read_anew(policy: Gate, before: Dataset, after: Dataset, changed: Difference) -> bool:
    """Whether an upgrade of olai explains the difference: the sources are the same, or lost text as they grew."""
    if before.manifest.readers == after.manifest.readers:
        return False
    then, now = (each.manifest.sources for each in (before, after))
    if [source.sha256 for source in then] == [source.sha256 for source in now]:
        return True
    growth = sum(source.bytes for source in now) / max(sum(source.bytes for source in then), 1)
    return changed.gone_share > policy.max_gone and 1 <= growth <= 1 + policy.max_gone


def _too_much_gone(policy: Gate, changed: Difference) -> str | None:
    if changed.gone_share <= policy.max_gone:
        return None
    return f"{changed.gone_share:.0%} of the champion's corpus is gone, from {_listed(changed.gone_from)}."


def _duplicates(before: Dataset, after: Dataset) -> str | None:
    """They stay in one split, so they mislead no score. But whatever writes the source has gone wrong."""
    then, now = (
        each.manifest.dropped.get("duplicate", 0) + each.manifest.size.documents - len(_ids(each))
        for each in (before, after)
    )
    if now / (now + len(_ids(after))) - then / (then + len(_ids(before))) <= _MAX_DUPLICATES_RISE:
        return None
    where = after.manifest.first_dropped.get("duplicate") or _first_repeat(after).source
    return f"The source repeats itself: it has {now:,} duplicates where it had {then:,}, the first in {where}."


def _first_repeat(dataset: Dataset) -> Document:
    seen: set[str] = set()
    for document in _documents(dataset):
        if document.id in seen:
            break
        seen.add(document.id)
    return document


def _unreadable(reason: str, before: Dataset, after: Dataset) -> str | None:
    """In a folder, a file that is damaged is passed over, and the rest looks sound."""
    then, now = (each.manifest.dropped.get(reason, 0) for each in (before, after))
    if now <= _RATE_RISE * then:
        return None
    return f"Files could not be read ({reason}): {now:,}, the first being {after.manifest.first_dropped[reason]}."


def _damage(damage: Damage, added: frozenset[str], before: Dataset, after: Dataset) -> str | None:
    def count(documents: Iterable[Document]) -> int:
        return sum(1 for document in documents for _ in damage.pattern.finditer(document.text))

    places, matches, characters = [], 0, 0
    for document in _documents(after, added):
        characters += len(document.text)
        if first := damage.pattern.search(document.text):
            places.append(_quoted(document, first.start()))
            matches += count([document])
    if matches < damage.min_matches:
        return None
    if matches / characters < _RATE_RISE * count(_documents(before)) / before.manifest.size.characters:
        return None
    return f"The new text holds {damage.name}: {_listed(places)}."


class _Block(NamedTuple):
    document: Document
    start: int  # in bytes, as `size` is
    size: int
    bits: float


def _score_blocks(champion: Bundle, documents: Sequence[Document]) -> list[_Block]:
    texts = [document.text[:_SCORED_CHARACTERS] for document in documents]
    so_far = cumulative_bits(champion.scorer, texts)
    blocks, offset = [], 0
    for document, text in zip(documents, texts, strict=True):
        size = len(utf8(text)) + champion.scorer.ends
        edges = np.linspace(0, size, max(size // _BLOCK_BYTES, 1) + 1).astype(np.intp)
        for start, length, bits in zip(edges, np.diff(edges), np.diff(so_far[offset + edges]), strict=False):
            blocks.append(_Block(document, int(start), int(length), float(bits)))
        offset += size
    return blocks


def _too_strange(policy: Gate, blocks: Sequence[_Block], usual_bits: float, changed: Difference) -> str | None:
    limit = max(policy.max_strangeness * usual_bits, usual_bits + _MIN_EXTRA_BITS)
    strange = sorted((block for block in blocks if block.bits > limit * block.size), key=lambda b: -b.bits / b.size)
    size = sum(block.size for block in strange)
    share = size / sum(block.size for block in blocks)
    if size < _BLOCK_BYTES or (share < _STRANGE_SHARE_OF_NEW and share * changed.new_share < _STRANGE_SHARE_OF_ALL):
        return None
    worst = {block.document: block.start for block in reversed(strange)}
    places = [_quoted(each, len(utf8(each.text)[: worst[each]].decode(errors="ignore"))) for each in reversed(worst)]
    bits = sum(block.bits for block in strange) / size
    return (
        f"{share:.0%} of the new text is strange to the champion, which needs {bits:.1f} bits per byte for it and "
        f"{usual_bits:.1f} for its own test text: {_listed(places)}."
    )


def _quoted(document: Document, start: int) -> str:
    return f"{document.text[start : start + _QUOTED_CHARACTERS]!r} in {document.source}"


def _listed(places: Sequence[str]) -> str:
    more = len(places) - _DOCUMENTS_NAMED
    return ", ".join(places[:_DOCUMENTS_NAMED]) + f" and {more:,} more" * (more > 0)
