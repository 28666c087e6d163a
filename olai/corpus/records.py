"""Texts and labels out of JSON, tables and Parquet, a bounded batch of records at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from olai.corpus import field_choice, verse
from olai.corpus.archives import Member
from olai.corpus.field_choice import ask_for_field, named_field
from olai.corpus.fields import Field, FieldIndex, Origin
from olai.corpus.formats import open_member
from olai.corpus.reading import ReadLog
from olai.schemas.corpus import Poems, Text
from olai.schemas.errors import BadSource
from olai.text.normalization import normalize

_BATCH_SIZE = 1 << 23
_MIN_VALUES = 3  # in a folder, a file with fewer is taken for settings or a description


class Record(NamedTuple):
    text: str
    source: str
    label: str | None
    couplet: bool


class Plain(NamedTuple):
    """A file that has no records."""

    member: Member
    blocks: Iterator[str]


def read_records(members: Iterable[Member], corpus: Poems | Text, log: ReadLog) -> Iterator[Record | Plain]:
    """Small files are surveyed together, since one poem alone does not show which field is the text."""
    batch = _RecordBatch(corpus, log)
    for member in members:
        trees, blocks, _ = open_member(member, corpus.encoding, log)
        if member.alone:
            yield from batch.drain()
        if trees is None:
            yield Plain(member, blocks)
        for tree in trees or ():
            batch.field_index.add(Origin(tree, member.name, member.alone))
            if batch.field_index.size > _BATCH_SIZE:
                yield from batch.drain()
        if member.alone:
            yield from batch.drain()
    yield from batch.drain()


class _RecordBatch:
    def __init__(self, corpus: Poems | Text, log: ReadLog) -> None:
        self.field_index = FieldIndex()
        self._corpus, self._log = corpus, log
        self._only_couplets = isinstance(corpus, Poems) and corpus.verse == "kural"
        self._settled: dict[str, str] = {}  # a file that spans batches keeps its field

    def drain(self) -> Iterator[Record]:
        """Files may differ in shape, so choose for the first that is left and take all that have that field."""
        field_index, self.field_index = self.field_index, FieldIndex()
        fields, found = field_index.fields(), []
        files: dict[str, set[int]] = {}
        for index, origin in enumerate(field_index.origins):
            files.setdefault(origin.name, set()).add(index)
        without_text: set[tuple[int, ...]] = set()  # shapes of files that have no text
        while files:
            name, trees = next(iter(files.items()))
            own = [field for field in fields if not field.trees.isdisjoint(trees)]
            shape = tuple(map(id, own))
            origin = field_index.origins[min(trees)]
            if shape not in without_text and (text := self._text_field(own, field_index, origin)):
                taken = [files.pop(other) for other in list(files) if not text.trees.isdisjoint(files[other])]
                found += self._records(text, fields, field_index, set().union(*taken)) if taken else []
            if files.pop(name, None):
                without_text.add(shape)
                self._log.drop("file without the text field", name)
        yield from (record for _, record in sorted(found, key=lambda pair: pair[0]))

    def _text_field(self, fields: list[Field], field_index: FieldIndex, origin: Origin) -> Field | None:
        name = origin.name
        if wanted := self._corpus.text or self._settled.get(name):
            text = named_field("text", wanted, fields, field_index.origins)
            problem = f"corpus.text is {wanted!r}, which finds no text in {name}"
        else:
            enough = [field for field in fields if origin.alone or len(field.values) >= _MIN_VALUES]
            text = field_choice.couplet_field(enough, name)
            text = text if text or self._only_couplets else field_choice.text_field(enough, name)
            sought = "two-line Tamil verse" if self._only_couplets else "the text, as far as can be told"
            problem = f"{name} has no field that holds {sought}"
        if text:
            self._settled = (
                {field_index.origins[-1].name: text.expression} if len(field_index.origins) - 1 in text.trees else {}
            )
        elif origin.alone and name not in self._settled:
            raise ask_for_field(problem, fields, advice="Give --source another file, or choose one of these")
        return text

    def _records(
        self, text: Field, fields: list[Field], field_index: FieldIndex, trees: set[int]
    ) -> list[tuple[int, Record]]:
        self._log.found("text", text.expression)
        couplets = isinstance(self._corpus, Poems) and verse.likeness(text.sample) > 0.5
        labels = self._labels(text, [f for f in fields if not f.trees.isdisjoint(trees)], field_index, couplets)
        records = []
        for (place, value), label in zip(text.values.items(), labels, strict=True):
            if place[0] in trees:
                name = field_index.origins[place[0]].name
                _check_encodable(value + (label or ""), name)
                records.append((place[0], Record(value, name, label and normalize(label), couplets)))
        expected = 0 if text.searched else sum(field_index.records[text.collection.lower(), tree] for tree in trees)
        for _ in range(expected - len(records)):
            self._log.drop("record without the text field", field_index.origins[min(trees)].name)
        return records

    def _labels(self, text: Field, fields: list[Field], field_index: FieldIndex, couplets: bool) -> list[str | None]:
        name = field_index.origins[min(text.trees)].name
        if wanted := self._corpus.label:
            if not (label := named_field("label", wanted, fields, field_index.origins)):
                raise ask_for_field(f"corpus.label is {wanted!r}, which finds nothing in {name}", fields, "label")
        elif text.searched or not (label := field_choice.chapter_field(fields, text) if couplets else None):
            return [None] * len(text.values)
        self._log.found("label", label.expression)
        if not (text.searched or label.searched) and text.collection.lower().startswith(label.collection.lower()):
            return field_choice.labels_of(text, label)
        if len(label.values) != len(text.values):
            counts = f"{len(label.values):,} labels for {len(text.values):,} texts in {name}"
            raise BadSource(f"corpus.label is {wanted!r}, which finds {counts}. Give both the same records.")
        return field_choice.labels_of(label, label)


def _check_encodable(text: str, name: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        near = ascii(text[max(error.start - 20, 0) : error.end])
        raise BadSource(f"{name} has half of a surrogate pair, at the end of {near}. Mend it there.") from None
