import copy
import random
import textwrap

import pytest

from olai.corpus.ingest import ingest
from olai.evaluation.changes import difference, inspect
from olai.evaluation.scores import held_out_scores
from olai.schemas.corpus import Java
from olai.schemas.recipe import Gate
from tests.toys import MANY_WORDS, held_out, toy_bundle, toy_lines, toy_recipe

LINES, MORE = toy_lines(1500, words=MANY_WORDS), toy_lines(750, seed=1, words=MANY_WORDS)
HEX = [random.Random(seed).randbytes(8).hex() for seed in range(1500)]
PAGE = ["<!DOCTYPE html>", "<html><body><h1>502 Bad Gateway</h1></body></html>"]


class Source:
    def __init__(self, folder, layout):
        self.folder, self.layout = folder, layout
        recipe = toy_recipe(folder, LINES, layout=layout)
        self.champion, texts = toy_bundle(folder, recipe, "mixed"), held_out(recipe, folder)
        self.before, self.usual_bits = texts.dataset, held_out_scores(self.champion, texts)["test_bits_per_byte"]

    def dataset(self, lines):
        return ingest(toy_recipe(self.folder, lines, layout=self.layout).corpus, self.folder)

    def inspect(self, lines, **policy):
        return inspect(Gate(**policy), self.champion, self.usual_bits, self.before, self.dataset(lines))


@pytest.fixture(scope="module", params=["items", "running"])
def source(request, tmp_path_factory):
    return Source(tmp_path_factory.mktemp("changes"), request.param)


@pytest.mark.parametrize("added", [1, 15, 750])
def test_more_of_the_same_is_not_suspect(source, added):
    found = source.inspect([*LINES, *MORE[:added]])
    assert (found.suspicions, found.difference.gone_share, found.difference.removes_text) == ({}, 0, False)
    assert found.drift["new_share"] == pytest.approx(added / (1500 + added), abs=0.01)
    if added > 1:
        assert found.drift["new_text_bits_per_byte"] == pytest.approx(source.usual_bits, rel=0.15)


@pytest.mark.parametrize(
    ("lines", "kind", "shown"),
    [
        ([*LINES, *HEX], "strange", "bits per byte for it"),
        ([*LINES, *MORE, *HEX[:150]], "strange", "in toy.txt"),
        ([*LINES, *MORE, *PAGE], "an HTML page", "'<!DOCTYPE html>"),
        ([*LINES[:1400], *(f"{line} café".encode().decode("cp1252") for line in LINES[1400:])], "mojibake", "Ã©"),
        (LINES[:1020], "gone", "32% of the champion's corpus is gone, from toy.txt"),
        (toy_lines(1500, seed=2, words=MANY_WORDS), "gone", "100%"),
    ],
    ids=["hex", "a little hex", "html", "mojibake", "cut short", "another file"],
)
def test_damage_is_named_with_its_place(source, lines, kind, shown):
    assert shown in source.inspect(lines).suspicions[kind]


@pytest.mark.parametrize(
    ("damaged", "reason"),
    [
        (random.Random(0).randbytes(5000), "binary file"),
        (PAGE[0].encode(), "not plain text"),
        (b"class A {", "broken Java"),
    ],
    ids=["junk", "html", "cut short"],
)
def test_one_damaged_file_in_a_folder_is_suspect_until_it_is_the_champions_own(source, tmp_path, damaged, reason):
    def dataset(files):
        (folder := tmp_path / "src").mkdir(exist_ok=True)
        for number in files:
            (folder / f"A{number}.java").write_text(
                f'class A{number} {{ String s = "{" ".join(LINES[number::40])}"; }}'
            )
        return ingest(Java(kind="java", sources=[str(folder)]), tmp_path)

    clean = dataset(range(30))
    (tmp_path / "src" / "A0.java").write_bytes(damaged)
    after = dataset([30])
    assert inspect(Gate(), source.champion, None, clean, after).suspicions == {
        reason: f"Files could not be read ({reason}): 1, the first being A0.java."
    }
    assert not inspect(Gate(), source.champion, None, after, dataset([31])).suspicions


def test_one_line_repeated_is_suspect_though_duplicates_are_dropped(source):
    kind = {"items": "duplicates", "running": "one line over and over"}[source.layout]
    assert kind in source.inspect([*LINES, *[LINES[0]] * 1500]).suspicions


def test_a_source_that_is_appended_to_itself_is_suspect(source):
    assert "the first in toy.txt" in source.inspect(LINES * 3).suspicions["duplicates"]


def test_an_upgrade_that_reads_a_source_anew_holds_no_run_unless_the_source_is_damaged_too(source):
    before = copy.copy(source.before)
    before.manifest = before.manifest.model_copy(update={"readers": 0})

    def suspicions(lines):
        return inspect(Gate(), source.champion, source.usual_bits, before, source.dataset(lines)).suspicions

    assert not suspicions([line[::-1] for line in [*LINES, *MORE[:100]]])
    assert "gone" in suspicions(LINES[:1020])
    assert "gone" in suspicions([line * 9 for line in HEX])
    assert "strange" in suspicions([*LINES, *HEX])


def test_the_recipe_sets_how_much_may_go_and_how_strange_it_may_be(source):
    assert not source.inspect(LINES[:1020], max_gone=0.5).suspicions
    assert not source.inspect([*LINES, *HEX], max_strangeness=100).suspicions


def test_what_the_champions_own_corpus_is_full_of_is_no_damage(source):
    pages = [f"{line} <html>" for line in LINES]
    found = inspect(Gate(), source.champion, None, source.dataset(pages[:1000]), source.dataset(pages))
    assert not found.suspicions


def test_one_deleted_line_is_noticed_among_much_new_text(source):
    assert difference(source.before, source.dataset([*LINES[:700], *LINES[701:], *MORE])).removes_text


def test_rewrapping_and_inserting_remove_nothing(tmp_path):
    source = Source(tmp_path, "running")
    for lines in (textwrap.wrap(" ".join(LINES), 70), [*LINES[:700], *MORE[:5], *LINES[700:]]):
        found = difference(source.before, source.dataset(lines))
        assert (found.gone_share < 0.005, found.new_share < 0.01) == (True, True)
    assert not found.removes_text
