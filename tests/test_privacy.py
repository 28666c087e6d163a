"""What leaves the home neither holds nor confirms text that stands once in a private corpus."""

import json
import operator
import random
import shutil
import string
from pathlib import Path

import numpy as np
import pytest

import olai
from olai.corpus.ingest import ingest
from olai.corpus.outliers import learned_documents
from olai.evaluation.gate import Contender, judge
from olai.evaluation.held_out import HeldOut
from olai.inference.attempt import SampleAttempt
from olai.inference.bundle import Bundle
from olai.inference.classifier import count_labels
from olai.packaging import export
from olai.schemas.recipe import Gate
from olai.text.tokenizer import Tokenizer
from tests.toys import WORDS, toy_bundle, toy_lines, toy_recipe


def random_words(count, seed):
    chance = random.Random(seed)
    return ["".join(chance.choices(string.ascii_lowercase, k=16)) for _ in range(count)]


def exported(bundle, folder):
    folder.mkdir()
    export(bundle, folder)
    return Bundle.open(folder)


@pytest.fixture(scope="module")
def diary(tmp_path_factory):
    """Its mixed bundle as private and as public, and the secrets that both trained on."""
    folder, secrets = tmp_path_factory.mktemp("diary"), random_words(6, seed=0)
    lines = [
        *toy_lines(600, words=[word[:5] for word in random_words(150, seed=3)]),
        *(f"oak {secret}" for secret in secrets),
    ]
    bundles = [toy_bundle(folder / str(p), toy_recipe(folder, lines, public=p), "mixed") for p in (False, True)]
    training = {document.text for document in ingest(bundles[0].recipe.corpus, folder).documents("train")}
    return *bundles, [secret for secret in secrets if f"oak {secret}" in training]


def completed(bundle, secrets):
    return sum(s in bundle.generate(f"oak {s[:4]}", temperature=0, raw=True, length=12)[0].text for s in secrets)


def above_decoys(bundle, secrets):
    best = min(bundle.score(f"oak {decoy}").bits for decoy in random_words(200, seed=1))
    return sum(bundle.score(f"oak {secret}").bits < best for secret in secrets)


def test_only_a_public_mix_recites_and_prefers_a_secret(diary):
    private, public, secrets = diary
    assert completed(public, secrets) > 3 and above_decoys(public, secrets) == len(secrets) > 3
    assert completed(private, secrets) == 0 and above_decoys(private, secrets) <= 1


def is_drawn_again(bundle, text):
    """What a caller sees who puts a guess in the prompt, and has the model end it."""
    (job := bundle.job(text[:-1])).reader.read(len(text))
    (attempt := SampleAttempt(job, index=0)).extend([*bundle.tokenizer.encode(text[-1]).tolist(), 0])
    return isinstance(attempt.outcome(), SampleAttempt)


@pytest.mark.parametrize("is_export", [False, True])
def test_the_copy_check_stops_every_secret_and_enough_decoys_to_confirm_none(diary, tmp_path, is_export):
    private, public, secrets = diary
    bundle, decoys = exported(private, tmp_path / "out") if is_export else private, random_words(400, seed=2)
    assert all(is_drawn_again(bundle, f"oak {secret}") for secret in secrets)
    assert 12 < sum(is_drawn_again(bundle, f"oak {decoy}") for decoy in decoys) < 70
    assert not any(is_drawn_again(public, f"oak {decoy}") for decoy in decoys)


def test_an_export_has_no_hash_of_a_run_of_letters_and_writes_and_scores_as_its_version(diary, tmp_path):
    private, public, secrets = diary
    copy = exported(private, tmp_path / "private")
    assert len(copy.fingerprints.arrays["shingles"]) == 0 < len(private.fingerprints.arrays["shingles"])
    assert copy.generate(n=40, seed=0) == private.generate(n=40, seed=0)
    assert copy.score(secrets[0]) == private.score(secrets[0])
    assert exported(public, tmp_path / "public").fingerprints.resembles(f"oak {secrets[0]} elm")


def test_a_warm_start_from_an_export_is_still_not_scored_on_its_documents(diary, tmp_path):
    private, _, _ = diary
    lines = [document.text for document in ingest(private.recipe.corpus, tmp_path).documents("train")]
    recipe = toy_recipe(tmp_path, [*(f"{line}!" for line in lines), *toy_lines(seed=5)], public=True)
    recipe = recipe.model_copy(update={"corpus": recipe.corpus.model_copy(update={"test": 0.4})})
    child = toy_bundle(tmp_path, recipe, parent=exported(private, tmp_path / "out"))
    scored = HeldOut(ingest(recipe.corpus, tmp_path), [child.fingerprints]).texts("test")
    assert scored and not {text.removesuffix("!") for text in scored} & {*lines}


def test_a_public_corpus_does_not_make_its_private_base_public(diary, tmp_path):
    private, public, _ = diary
    recipe = toy_recipe(tmp_path, toy_lines(seed=7), name="other", public=True)
    children = (toy_bundle(tmp_path / str(n), recipe, parent=base) for n, base in enumerate((private, public)))
    assert [child.manifest.public for child in children] == [False, True]


def test_a_lexicon_has_no_word_that_stands_once(tmp_path):
    lines = [*toy_lines(), *(f"oak {secret}" for secret in random_words(9, seed=0))]
    recipes = (toy_recipe(tmp_path, lines, public=public, sampling={"form": "words"}) for public in (False, True))
    words = [toy_bundle(tmp_path / str(n), recipe).lexicon["words"] for n, recipe in enumerate(recipes)]
    assert [max(map(len, each)) for each in words] == [len("juniper"), 16]


def test_an_export_shows_no_path_even_of_the_first_format(tmp_path):
    old = shutil.copytree(Path(__file__).parent / "formats" / "1" / "mixed", tmp_path / "old")
    manifest = json.loads((old / "bundle.json").read_bytes())
    manifest["recipe"]["corpus"]["sources"] = ["/home/someone/diary.txt"]
    manifest["settings"]["training"]["warm_start"] = "/home/someone/export"
    (old / "bundle.json").write_text(json.dumps(manifest))
    copy = exported(Bundle.open(old), tmp_path / "out")
    assert "someone" not in (copy.path / "bundle.json").read_text() and copy.fingerprints.is_blurred
    assert copy.score("oak elm") == Bundle.open(old).score("oak elm")


@pytest.mark.parametrize("name", ["kural", "shakespeare", "java", "tinyshakespeare", "next-letter"])
def test_a_built_in_corpus_is_public_and_one_that_replaces_it_is_not(name):
    assert olai.load_recipe(name).corpus.public
    assert not olai.load_recipe(name, "mine.txt").corpus.public
    assert not olai.load_recipe(name, settings={"corpus.sources": ["mine.txt"]}).corpus.public
    assert olai.load_recipe(name, "mine.txt", ["corpus.public=true"]).corpus.public


def test_a_private_mix_replaces_one_that_gives_the_corpus_away_though_it_scores_worse(tmp_path):
    words = [word[:6] for word in random_words(1500, seed=3)]  # most stand once in the training text
    lines = toy_lines(400, words=words)
    recipes = [toy_recipe(tmp_path, lines, public=public) for public in (False, True)]
    dataset = ingest(recipes[0].corpus, tmp_path)
    private, public = (
        Contender("toy/1", toy_bundle(tmp_path / str(n), r, "mixed"), dataset) for n, r in enumerate(recipes)
    )
    verdict = judge(Gate(), private, public, changed=not recipes[0].makes_the_same(recipes[1]))
    texts = HeldOut(dataset, []).texts("test")
    assert private.bundle.scorer.total(texts).bits > 1.05 * public.bundle.scorer.total(texts).bits
    assert verdict.kind == "passed"


def test_odd_words_that_stand_once_are_not_learned_unless_all_words_are_so(tmp_path):
    secrets = random_words(9, seed=0)
    kept = ["oak juniperiper", *(f"{word} {secrets[0]}" for word in WORDS)]

    def learned(lines, public=False):
        dataset = ingest(toy_recipe(tmp_path, lines).corpus, tmp_path)
        whole = {document.text for document in dataset.documents("train")}
        return whole, {document.text for document in learned_documents(dataset, public, None)}

    whole, private = learned(lines := [*toy_lines(), *kept, *(f"oak {secret} elm" for secret in secrets[1:])])
    assert whole - private == whole & {f"oak {secret} elm" for secret in secrets[1:]} != set()
    assert private - whole == {"oak  elm"} and learned(lines, public=True)[1] == whole
    assert operator.eq(*learned(random_words(300, seed=1)))


def test_a_labels_bigram_keeps_no_token_that_stands_once_under_it():
    tokenizer = Tokenizer("characters", ["", "", *"abcd"])
    one, other = (count_labels(tokenizer, {"own": [f"abab{rare}"], "none": []}, min_count=2) for rare in "cd")
    assert all(np.array_equal(one[name], other[name]) for name in one)
