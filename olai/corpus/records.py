"""Texts and labels out of records, a bounded batch of them at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from olai.corpus import field_choice, verse
from olai.corpus.archives import Member
from olai.corpus.decoding import stray_in
from olai.corpus.field_choice import as_option, ask_for_field, named_field
from olai.corpus.fields import Field, FieldIndex
from olai.corpus.formats import Plain, Tree, open_member
from olai.corpus.reading import BROKEN_RECORD, ReadLog
from olai.schemas.corpus import Poems, Records
from olai.schemas.errors import BadSource
from olai.text.normalization import normalize

_BATCH_SIZE = 1 << 22
_MIN_VALUES = 3  # in a folder, a file with fewer is taken for settings or a description
_FIELDS_MENTIONED = 3


class Record(NamedTuple):
    text: str
    source: str
    label: str | None
    couplet: bool


class _Choice(NamedTuple):
    """What was guessed for a file, as settings would name it."""

    text: str | None = None
    label: str | None = None


def read_records(members: Iterable[Member], corpus: Records, log: ReadLog) -> Iterator[Record | Plain]:
    """Small files are surveyed together, since one poem alone does not show which field is the text."""
    batch, has_plain_text = _RecordBatch(corpus, log), False
    for member in members:
        opened = open_member(member, corpus, log)
        if member.alone:
            yield from batch.drain()
        if isinstance(opened, Plain):
            has_plain_text = True
            yield opened
            continue
        for tree in opened:
            batch.index.add(tree)
            if batch.index.size > _BATCH_SIZE:
                yield from batch.drain()
        if member.alone:
            yield from batch.drain()
    yield from batch.drain()
    if batch.question and not (log.fields or has_plain_text):
        raise batch.question
    if (setting := "text" if corpus.text else corpus.label and "label") and log.files and not log.fields:
        log.check_broken()
        problem = f"corpus.{setting} is {getattr(corpus, setting)!r}, but no file has such a field"
        raise BadSource(f"{problem}. Leave it out for plain text, or name the format, as in --set corpus.format=table.")


class _RecordBatch:
    def __init__(self, corpus: Records, log: ReadLog) -> None:
        self.index = FieldIndex()
        self.question: BadSource | None = None  # about the first file of several whose text was not found
        self._corpus, self._log = corpus, log
        self._only_couplets = isinstance(corpus, Poems) and corpus.verse == "kural"
        self._unfinished: dict[str, _Choice] = {}  # a file that spans batches keeps its fields

    def drain(self) -> Iterator[Record]:
        """Files may differ in shape, so choose for the first that is left and take all that have that field."""
        index, self.index = self.index, FieldIndex()
        fields, found = index.fields(), []
        files: dict[str, set[int]] = {}
        for number, tree in enumerate(index.trees):
            files.setdefault(tree.name, set()).add(number)
        without_text: set[frozenset[str]] = set()  # shapes of files that have no text
        while files:
            name, numbers = next(iter(files.items()))
            own = [field for field in fields if not field.trees.isdisjoint(numbers)]
            shape = frozenset(field.expression for field in own)
            earlier = self._unfinished.get(name) or self._log.guesses.get(shape)
            tree = index.trees[min(numbers)]
            text = None if shape in without_text else self._text_field(own, index, tree, earlier)
            if text and (taken := [files.pop(other) for other in list(files) if text.trees & files[other]]):
                numbers = set().union(*taken)
                beside = [field for field in fields if not field.trees.isdisjoint(numbers)]
                couplets = isinstance(self._corpus, Poems) and verse.likeness(text.sample) > 0.5
                label = self._label_field(text, beside, index, earlier, couplets)
                self._log.guesses[shape] = choice = _Choice(text.expression, label.expression if label else None)
                if len(index.trees) - 1 in numbers:
                    self._unfinished = {index.trees[-1].name: choice}
                found += self._records(text, label, index, numbers, couplets)
            if numbers := files.pop(name, set()):
                without_text.add(shape)
                if name in self._unfinished:
                    self._log.drop("record without the text field", name, len(numbers))
                else:
                    self._log.drop("file without the text field", name)
        yield from (record for _, record in sorted(found, key=lambda pair: pair[0]))

    def _text_field(self, fields: list[Field], index: FieldIndex, tree: Tree, earlier: _Choice | None) -> Field | None:
        name, filled = tree.name, [field for field in fields if field.sample]
        if wanted := self._corpus.text or (earlier and earlier.text) or tree.text:
            text = named_field("text", wanted, fields, index.trees)
            problem = f"corpus.text is {wanted!r}, which finds no text in {name}"
        else:
            enough = [field for field in filled if tree.alone or len(field.values) >= _MIN_VALUES]
            text = field_choice.couplet_field(enough, name)
            if not (text or self._only_couplets):
                is_only_field = tree.alone and len(filled) == len(fields) == 1
                text = filled[0] if is_only_field else field_choice.text_field(enough, name)
                others = [field for field in field_choice.possible_texts(enough) if text and field is not text]
                self._mention("text", "To read another field,", others)
            sought = "holds two-line Tamil verse" if self._only_couplets else "clearly holds the text"
            problem = f"{name} has no field that {sought}"
        if not text and filled and name not in self._unfinished:
            question = ask_for_field(problem, fields, advice="Choose one of these, or give --source another file")
            if tree.alone:
                raise question
            self.question = self.question or question
        return text

    def _label_field(
        self, text: Field, fields: list[Field], index: FieldIndex, earlier: _Choice | None, couplets: bool
    ) -> Field | None:
        if wanted := self._corpus.label:
            if not (label := named_field("label", wanted, fields, index.trees)) and not earlier:
                problem = f"corpus.label is {wanted!r}, which finds nothing in {index.trees[min(text.trees)].name}"
                raise ask_for_field(problem, fields, "label")
            return label
        if wanted is False or text.searched:
            return None
        if earlier:
            return named_field("label", earlier.label, fields, index.trees) if earlier.label else None
        if couplets:
            return field_choice.chapter_field(fields, text)
        label, others = field_choice.label_fields(fields, text)
        self._mention("label", "To label the texts,", [] if label else others)
        return label

    def _mention(self, setting: str, purpose: str, fields: list[Field]) -> None:
        if options := " or ".join(as_option(setting, field) for field in fields[:_FIELDS_MENTIONED]):
            self._log.notes.setdefault(setting, f"{purpose} add {options}")

    def _records(
        self, text: Field, label: Field | None, index: FieldIndex, numbers: set[int], couplets: bool
    ) -> list[tuple[int, Record]]:
        log, first_name = self._log, index.trees[min(numbers)].name
        log.found("text", text.expression)
        records, seen = [], 0
        for (place, value), own in zip(text.values.items(), self._labels(text, label, first_name), strict=True):
            if place[0] in numbers:
                name, seen = index.trees[place[0]].name, seen + 1
                if stray := stray_in(both := f"{value} {own}" if own else value):
                    near = ascii(both[max(stray[0] - 20, 0) : stray[0] + 1])
                    log.drop(BROKEN_RECORD, f"{name} {stray[1]}, at the end of {near}. Mend it there.")
                else:
                    record = Record(log.normalized(value, name), name, own and normalize(own), couplets)
                    records.append((place[0], record))
        log.records += len(records)
        if not text.searched:
            expected = sum(index.records[text.collection.lower(), number] for number in numbers)
            log.drop("record without the text field", first_name, expected - seen)
        return records

    def _labels(self, text: Field, label: Field | None, name: str) -> list[str | None]:
        if label is None:
            return [None] * len(text.values)
        self._log.found("label", label.expression)
        outer, inner = sorted((text.collection.lower(), label.collection.lower()), key=len)
        if not (text.searched or label.searched) and inner.startswith(outer):
            return field_choice.labels_of(text, label)
        if len(label.values) != len(text.values):
            counts = f"{len(label.values):,} labels for {len(text.values):,} texts in {name}"
            raise BadSource(f"corpus.label is {label.expression!r}, which finds {counts}. Give both the same records.")
        return field_choice.labels_of(label, label)
