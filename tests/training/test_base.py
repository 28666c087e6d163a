"""The English base that olai comes with, and the optional variant that starts from it."""

import pytest

import olai
from olai.corpus.ingest import ingest
from olai.evaluation.held_out import HeldOut
from olai.inference.fingerprints import Fingerprints
from olai.packaging import package
from olai.schemas.errors import BadRecipe, UnknownVersion
from olai.training.optional import settle_optional
from olai.training.trainer import train
from pretraining.books import books
from tests.toys import MANY_WORDS, toy_bundle, toy_lines, toy_recipe

ALL = ["tuned", "mixed", "pretrained", "pretrained-mixed"]


@pytest.fixture(scope="module")
def base():
    return olai.load("base:english").bundle


@pytest.fixture(scope="module")
def story(base, tmp_path_factory):
    """English that no book has, about someone whom the base does not know."""
    samples = base.generate("“Zorvath is here,” said", n=24, length=300, temperature=0.9, seed=0, raw=True)
    text = "\n\n".join(" ".join(sample.text.split()).replace(" she ", " Zorvath ") for sample in samples)
    (source := tmp_path_factory.mktemp("story") / "story.txt").write_text(text, "utf-8")
    return source


def settled(source, folder, *settings, asked=ALL):
    recipe = olai.load_recipe("text", source, ["corpus.layout=running", *settings])
    return settle_optional(recipe, asked, ingest(recipe.corpus, folder), lambda model: olai.load(model).bundle)


def test_the_base_is_small_has_a_card_and_reads_english(base):
    assert sum(file.stat().st_size for file in base.path.iterdir()) < 10_000_000
    assert "100_english_novels" in (base.path / "card.md").read_text()
    assert base.score("It was late in the evening when she came back to the house.").bits_per_char < 2
    with pytest.raises(UnknownVersion, match="olai comes with base:english"):
        olai.load("base:../recipes")


def test_on_english_it_runs_and_the_variant_from_scratch_gives_up_most_of_its_time(story, tmp_path):
    recipe, passed_over = settled(story, tmp_path)
    assert ([*recipe.variants], passed_over) == (ALL, {})
    assert [recipe.variants[name].training.seconds for name in ("tuned", "pretrained")] == [6, 60]
    assert settled(story, tmp_path, "training.steps=40")[0].variants["tuned"].training.steps == 40
    assert settled(story, tmp_path, asked=["tuned"])[0].variants["tuned"].training.seconds == 60


@pytest.mark.parametrize("words", [MANY_WORDS, ["மலர்", "கடல்", "வானம்", "நிலவு", "பாடல்"]], ids=["Latin", "Tamil"])
def test_on_another_language_it_is_passed_over_and_the_rest_is_as_it_was(tmp_path, words):
    (source := tmp_path / "other.txt").write_text("\n".join(toy_lines(words=words)), "utf-8")
    recipe, passed_over = settled(source, tmp_path)
    assert recipe.variants == {name: olai.load_recipe("text").variants[name] for name in ("tuned", "mixed")}
    assert "too many to help" in passed_over["pretrained"]
    with pytest.raises(BadRecipe, match="To insist"):
        settled(source, tmp_path, asked=["pretrained-mixed"])


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("network.units=64", "network.units is 64 here and 512 there"),
        ("training.warm_start=base:english", "tuned starts from base:english already"),
        ("training.warm_start=", "no warm start"),
    ],
)
def test_a_setting_for_every_variant_passes_it_over(story, tmp_path, setting, reason):
    assert reason in settled(story, tmp_path, setting)[1]["pretrained"]


@pytest.mark.parametrize("name", ["Doyle_Hound_1902.txt", "Dickinson_Poems_1896.txt"])
def test_a_book_that_it_has_read_is_known_in_another_layout(corpora, tmp_path, name):
    text = next(text for own, text in books(corpora / "english" / "books.tar.xz") if own == name)
    (source := tmp_path / name).write_text(text[5000:].replace(". ", ".\n"), "utf-8")
    assert "has trained on this text" in settled(source, tmp_path)[1]["pretrained"]


def test_fine_tuning_learns_the_corpus_and_keeps_what_the_base_knows(base, story, tmp_path):
    recipe, _ = settled(story, tmp_path, "training.steps=12", "training.validations=1")
    dataset = ingest(recipe.corpus, tmp_path)
    network = train(recipe, "pretrained", dataset, tmp_path / "work", base)
    bundle = package(recipe, "pretrained", dataset, network, tmp_path / "bundle")
    texts = HeldOut(dataset, [bundle.fingerprints]).texts("test")
    assert bundle.scorer.total(texts).bits < base.scorer.total(texts).bits
    assert bundle.tokenizer.pieces[: len(base.tokenizer)] == base.tokenizer.pieces
    assert "whale" in bundle.lexicon["base"] and bundle.manifest.public is False
    assert bundle.fingerprints.is_copy(max((d.text for d in dataset.documents("train")), key=len)[:200])


def test_a_large_base_neither_thins_the_fingerprints_of_a_corpus_nor_claims_short_texts(base):
    lines = toy_lines(50, words=MANY_WORDS)
    fingerprints = Fingerprints.of(lines).on_base(base.fingerprints)
    assert all(fingerprints.resembles(f"{line} oak") for line in lines if len(line) > 35)
    fresh = [sample.text for sample in base.generate(n=200, length=25, temperature=1, seed=0, raw=True)]
    assert sum(map(fingerprints.resembles, fresh)) <= 1


def test_a_version_of_ones_own_is_a_base_in_the_same_way(tmp_path):
    parent = toy_bundle(tmp_path, toy_recipe(tmp_path, name="large", sampling={"form": "words"}))
    recipe = toy_recipe(tmp_path, toy_lines(words=MANY_WORDS), name="small", sampling={"form": "words"})
    network = train(recipe, "tuned", dataset := ingest(recipe.corpus, tmp_path), tmp_path / "work", parent)
    child = package(recipe, "tuned", dataset, network, tmp_path / "bundle")
    assert not child.form.describe(f"juniper {MANY_WORDS[0]}").faults
    assert child.fingerprints.has_document(next(ingest(parent.recipe.corpus, tmp_path).documents("train")).text)
