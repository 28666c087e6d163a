"""The default sampler neither copies its training text nor repeats itself."""

import random
import string

import pytest

from olai.corpus.ingest import ingest
from olai.inference.attempt import SampleAttempt
from olai.inference.fingerprints import Fingerprints
from tests.toys import toy_bundle, toy_lines, toy_recipe


def random_lines(count, words):
    """So unlike each other that an n-gram can only recite them."""
    chance = random.Random(0)
    return [" ".join("".join(chance.choices(string.ascii_lowercase, k=5)) for _ in range(words)) for _ in range(count)]


@pytest.fixture(scope="module")
def parrot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parrot")
    recipe = toy_recipe(folder, [f"the {line}" for line in toy_lines(4000, words=["ash", "elm"])], public=True)
    training = {document.text for document in ingest(recipe.corpus, folder).documents("train")}
    return toy_bundle(folder, recipe, "mixed"), training


@pytest.mark.parametrize("temperature", [0.8, 1.0])
def test_no_sample_is_a_training_document(parrot, temperature):
    bundle, training = parrot
    options = {"n": 60, "temperature": temperature, "seed": 0}
    assert sum(sample.text in training for sample in bundle.generate(raw=True, **options)) > 3
    samples = bundle.generate(**options)
    assert all(sample.text not in training and sample.completion and not sample.problem for sample in samples)


def test_a_rejected_attempt_never_reaches_the_stream(parrot):
    bundle, _ = parrot
    batch, job = bundle.batch(), bundle.job(n=60, seed=0)
    batch.add(job)
    texts = [""] * 60
    while batch:
        for piece in batch.step():
            texts[piece.index] += piece.text
    assert texts == [sample.completion for sample in job.samples]


def test_a_copy_that_cannot_be_avoided_is_withheld_and_reported(parrot):
    bundle, training = parrot
    prompt = next(text for text in sorted(training) if bundle.complete(text[:-1]).candidates[0].text == text[-1])
    (sample,) = bundle.generate(prompt[:-1], length=1, top_k=1)
    assert sample.completion == "" and "copy of training text" in sample.problem


def test_the_start_of_a_stop_string_does_not_make_a_copy_new(parrot):
    bundle, training = parrot
    (job := bundle.job(stop=" the the")).reader.read(1)
    text, attempt = min(training), SampleAttempt(job, index=0)
    for burst in (f"{text} the t", "he"):
        attempt.extend(bundle.tokenizer.encode(burst).tolist())
        assert attempt.take_final_text(None) == ""
    assert attempt.text == text and isinstance(attempt.outcome(), SampleAttempt)


def longest_loop(text):
    """The length of the longest stretch that is one piece said three times or more."""
    longest = 0
    for period in range(1, len(text) // 3):
        run = 0
        for one, other in zip(text, text[period:], strict=False):
            run = run + 1 if one == other else 0
            longest = max(longest, run + period if run >= 2 * period else 0)
    return longest


@pytest.mark.parametrize("variant", ["tuned", "mixed"])
def test_cold_sampling_leaves_its_loops(tmp_path, variant):
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, toy_lines(1500), layout="running"), variant)
    (raw,), (default,) = (bundle.generate("oak", length=600, temperature=0, raw=raw) for raw in (True, False))
    assert longest_loop(raw.text) > 500
    assert longest_loop(default.text) < 150
    assert bundle.generate("oak", length=600, temperature=0) == [default]


def test_fingerprints_know_copies_whatever_their_case_and_spacing():
    first, second, unseen = random_lines(3, words=30)
    fingerprints = Fingerprints.of([second], Fingerprints.of([first]).with_passages([first[:17]]))
    assert fingerprints.is_copy(first.upper().replace(" ", ",\n"))
    assert fingerprints.is_copy(first[:17]) and fingerprints.is_copy(second[20:120])
    assert not any(map(fingerprints.is_copy, [unseen, second[:17], first[:90] + second[90:], ""]))


def test_a_few_letters_do_not_make_a_recital_new():
    (known,) = random_lines(1, words=80)
    fingerprints, recited = Fingerprints.of([known]), known[30:430]
    for text in (recited + "x", "x" + recited, f"{recited[:100]}0{recited[101:300]}0{recited[301:]}"):
        assert fingerprints.is_copy(text)
        assert not any(fingerprints.is_new(text[:end]) for end in range(len(text) + 1))
    assert fingerprints.is_new(recited[:40] + "0123456789" + "".join(map(str, range(10, 25))))


def test_fingerprints_know_light_edits():
    known, unseen = random_lines(2, words=30)
    fingerprints = Fingerprints.of([known])
    assert fingerprints.resembles(f"{known[:60]} edited {known[66:]}")
    assert not fingerprints.resembles(unseen) and not fingerprints.resembles("ab")
