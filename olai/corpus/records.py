"""Texts and labels out of JSON, tables and Parquet, a bounded batch of records at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from olai.corpus import choosing, kurals
from olai.corpus.fields import Field, Origin, Survey
from olai.corpus.formats import open_member
from olai.corpus.members import Member
from olai.corpus.naming import named_field
from olai.corpus.reading import Notes
from olai.corpus.verse import normal
from olai.schemas.corpus import Poems, Text
from olai.schemas.errors import BadSource

_BATCH_SIZE = 1 << 23
_FEWEST_VALUES = 3  # in a folder, a file with fewer is taken for settings or a description


class Record(NamedTuple):
    text: str
    source: str
    label: str | None
    couplet: bool


class Plain(NamedTuple):
    """A file that has no records."""

    member: Member
    blocks: Iterator[str]


def read(members: Iterable[Member], corpus: Poems | Text, notes: Notes) -> Iterator[Record | Plain]:
    """Small files are surveyed together, since one poem alone does not show which field is the text."""
    batch = _Batch(corpus, notes)
    for member in members:
        trees, blocks, _ = open_member(member, corpus.encoding, notes)
        if member.alone:
            yield from batch.drain()
        if trees is None:
            yield Plain(member, blocks)
        for tree in trees or ():
            batch.survey.add(Origin(tree, member.name, member.alone))
            if batch.survey.size > _BATCH_SIZE:
                yield from batch.drain()
        if member.alone:
            yield from batch.drain()
    yield from batch.drain()


class _Batch:
    def __init__(self, corpus: Poems | Text, notes: Notes) -> None:
        self.survey = Survey()
        self._corpus, self._notes = corpus, notes
        self._only_couplets = isinstance(corpus, Poems) and corpus.verse == "kural"
        self._settled: dict[str, str] = {}  # a file that spans batches keeps its field

    def drain(self) -> Iterator[Record]:
        """Files may differ in shape, so choose for the first that is left and take all that have that field."""
        survey, self.survey = self.survey, Survey()
        fields, found = survey.fields(), []
        files: dict[str, set[int]] = {}
        for index, origin in enumerate(survey.origins):
            files.setdefault(origin.name, set()).add(index)
        barren: set[tuple[int, ...]] = set()  # shapes of files that have no text
        while files:
            name, trees = next(iter(files.items()))
            own = [field for field in fields if not field.trees.isdisjoint(trees)]
            shape = tuple(map(id, own))
            if text := None if shape in barren else self._text_field(own, survey, survey.origins[min(trees)]):
                taken = [files.pop(other) for other in list(files) if not text.trees.isdisjoint(files[other])]
                found += self._records(text, fields, survey, set().union(*taken)) if taken else []
            if files.pop(name, None):
                barren.add(shape)
                self._notes.drop("file without the text field", name)
        yield from (record for _, record in sorted(found, key=lambda pair: pair[0]))

    def _text_field(self, fields: list[Field], survey: Survey, origin: Origin) -> Field | None:
        name = origin.name
        if wanted := self._corpus.text or self._settled.get(name):
            text = named_field("text", wanted, fields, survey.origins)
            problem = f"corpus.text is {wanted!r}, which finds no text in {name}"
        else:
            enough = [field for field in fields if origin.alone or len(field.values) >= _FEWEST_VALUES]
            text = choosing.couplet_field(enough, name)
            text = text if text or self._only_couplets else choosing.text_field(enough, name)
            sought = "two-line Tamil verse" if self._only_couplets else "the text, as far as can be told"
            problem = f"{name} has no field that holds {sought}"
        if text:
            self._settled = {survey.origins[-1].name: text.expression} if len(survey.origins) - 1 in text.trees else {}
        elif origin.alone and name not in self._settled:
            raise choosing.refusal(problem, fields, advice="Give --source another file, or choose one of these")
        return text

    def _records(self, text: Field, fields: list[Field], survey: Survey, trees: set[int]) -> list[tuple[int, Record]]:
        self._notes.found("text", text.expression)
        couplets = isinstance(self._corpus, Poems) and kurals.likeness(text.sample) > 0.5
        labels = self._labels(text, [f for f in fields if not f.trees.isdisjoint(trees)], survey, couplets)
        records = []
        for (place, value), label in zip(text.values.items(), labels, strict=True):
            if place[0] in trees:
                name = survey.origins[place[0]].name
                _check_encodable(value + (label or ""), name)
                records.append((place[0], Record(value, name, label and normal(label), couplets)))
        expected = 0 if text.searched else sum(survey.records[text.collection.lower(), tree] for tree in trees)
        for _ in range(expected - len(records)):
            self._notes.drop("record without the text field", survey.origins[min(trees)].name)
        return records

    def _labels(self, text: Field, fields: list[Field], survey: Survey, couplets: bool) -> list[str | None]:
        name = survey.origins[min(text.trees)].name
        if wanted := self._corpus.label:
            if not (label := named_field("label", wanted, fields, survey.origins)):
                raise choosing.refusal(f"corpus.label is {wanted!r}, which finds nothing in {name}", fields, "label")
        elif text.searched or not (label := choosing.chapter_field(fields, text) if couplets else None):
            return [None] * len(text.values)
        self._notes.found("label", label.expression)
        if not (text.searched or label.searched) and text.collection.lower().startswith(label.collection.lower()):
            return choosing.labels_of(text, label)
        if len(label.values) != len(text.values):
            counts = f"{len(label.values):,} labels for {len(text.values):,} texts in {name}"
            raise BadSource(f"corpus.label is {wanted!r}, which finds {counts}. Give both the same records.")
        return choosing.labels_of(label, label)


def _check_encodable(text: str, name: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        near = ascii(text[max(error.start - 20, 0) : error.end])
        raise BadSource(f"{name} has half of a surrogate pair, at the end of {near}. Mend it there.") from None
