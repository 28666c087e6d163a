"""Writing to order: patterns, grammars and unique samples."""

import json
import re

import pytest

import olai
from olai.forms import pattern as patterns
from olai.inference.job import TOO_FEW
from olai.schemas.errors import BadRequest
from tests.toys import MANY_WORDS, WORDS, toy_bundle, toy_lines, toy_recipe

NAMES = sorted({first + second for first in MANY_WORDS[::5] for second in ("a", "el", "ia", "o", "us", "ith")})


def made(folder, kind="characters", lines=None, **options):
    variants = {"tuned": {"network": {"units": 8}, "tokenizer": {"kind": kind}}, "mixed": {"mix": {"of": "tuned"}}}
    return toy_bundle(folder, toy_recipe(folder, lines, variants=variants, **options), "mixed")


@pytest.fixture(scope="module", params=["characters", "letters", "words", "bpe"])
def bundle(request, tmp_path_factory):
    return made(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    return made(tmp_path_factory.mktemp("names"), lines=NAMES, public=True)


@pytest.mark.parametrize("prompt", ["", "k", "kel"])
@pytest.mark.parametrize("options", [{}, {"raw": True}, {"temperature": 0}, {"top_k": 1}])
def test_every_sample_matches_whatever_the_tokenizer(bundle, prompt, options):
    samples = bundle.generate(prompt, pattern="k[a-z]{4,7}", n=8, seed=0, **options)
    assert all(re.fullmatch("k[a-z]{4,7}", sample.text) and not sample.problem for sample in samples)


def test_a_pattern_that_allows_everything_changes_nothing(names):
    free, ruled = (names.generate(n=20, seed=1, raw=True, **more) for more in ({}, {"pattern": "(?s).*"}))
    assert [sample.text for sample in ruled] == [sample.text for sample in free]


def test_a_prompt_that_ends_inside_a_token_is_continued_within_the_pattern(tmp_path):
    bundle = made(tmp_path, "bpe")
    assert {s.text for s in bundle.generate("oak juni", pattern="oak [a-z]+", n=8, temperature=0)} == {"oak juniper"}
    assert bundle.generate("oak juni", pattern="oak juni ash", raw=True)[0].completion == " ash"


def test_a_grammar_is_lark_or_a_json_schema_as_a_file_or_as_text(tmp_path):
    model = olai.load(made(tmp_path, lines=[*toy_lines(), *(f'{{"a": [{n}, {n}]}}' for n in range(50))]).path)
    (file := tmp_path / "nested.lark").write_text('\ufeffstart: "[" start "]" | TREE\r\nTREE: "oak" | "elm"\r\n')
    for grammar in (file, str(file), file.read_text("utf-8-sig")):
        for sample in model.generate("[[", grammar=grammar, n=4, seed=0, raw=True):
            assert re.fullmatch(r"(\[+)(oak|elm)(\]+)", sample.text) and sample.text.count("[") == sample.text.count(
                "]"
            )
    schema = {
        "properties": {"a": {"enum": ["oak", 1]}},
        "type": "object",
        "required": ["a"],
        "additionalProperties": False,
    }
    samples = model.generate(grammar=json.dumps(schema), n=8, seed=0, raw=True)
    assert all(json.loads(sample.text)["a"] in ("oak", 1) for sample in samples)
    with pytest.raises(BadRequest, match=r"nowhere\.lark cannot be read"):
        model.generate(grammar="nowhere.lark")


def test_running_text_ends_where_it_is_whole_and_would_leave_the_pattern(tmp_path):
    prose = made(tmp_path, lines=toy_lines(1000), layout="running")
    words = [s.completion for s in prose.generate("oak elm ", pattern="oak elm [a-z]+", n=20, seed=0, temperature=0.5)]
    assert set(words) <= set(WORDS)
    (sample,) = prose.generate(pattern="([a-z]+\\s)+", length=30, seed=0)
    assert re.fullmatch(r"([a-z]+\s)+", sample.text) and not sample.problem


def test_a_sample_that_cannot_match_within_its_length_says_so(names):
    (sample,) = names.generate(pattern="[a-z]{30}", length=10, seed=0)
    assert "does not match the pattern" in sample.problem and "a greater length" in sample.problem


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pattern": "(a"}, "cannot be used: unclosed group"),
        ({"pattern": "(?=a)b"}, "look-around"),
        ({"pattern": "Ω+"}, "no token that the pattern allows"),
        ({"pattern": "k.*", "prompt": "b"}, "allows none that starts 'b'"),
        ({"pattern": "a", "grammar": 'start: "a"'}, "both a pattern and a grammar"),
        ({"pattern": "(?i)" + r"[\x00-\U0010FFFF]" * 1000}, "too costly: it ignores case"),
        ({"grammar": "start: missing"}, "unknown name"),
        ({"pattern": r"(((\w{1,100}){1,100}){1,100}){1,100}\w{200}"}, "too costly"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_refused(names, options, message):
    with pytest.raises(BadRequest, match=re.escape(message)):
        names.generate(**options, seed=0)


def test_a_job_that_takes_too_long_is_refused_alone(names, monkeypatch):
    free, costly = names.job(n=3, seed=0), names.job(n=3, seed=0, pattern="[a-z]+")
    monkeypatch.setattr(patterns, "_SECONDS_PER_CALL", -0.1)
    with pytest.raises(BadRequest, match="too costly"):
        names.batch().run(free, costly)
    assert free.samples == names.generate(n=3, seed=0)


@pytest.mark.parametrize("options", [{}, {"raw": True}, {"length": 6}, {"pattern": "k[a-z]{4,7}"}])
def test_unique_samples_are_distinct_and_new_and_the_same_for_any_n(names, options):
    texts = [sample.text for sample in names.generate(n=100, seed=3, temperature=1.2, unique=True, **options)]
    assert len(set(texts)) == 100 and not any(map(names.fingerprints.has_document, texts))
    assert [s.text for s in names.generate(n=7, seed=3, temperature=1.2, unique=True, **options)] == texts[:7]


def test_too_few_unique_samples_say_how_many_and_why(names):
    samples = names.generate(n=5, pattern="k[ae]", unique=True, seed=0, temperature=2)
    assert sorted(sample.text for sample in samples) == ["", "", "", "ka", "ke"]
    assert samples[-1].problem.startswith(f"{TOO_FEW} found 2 of 5. Of the others drawn, 220 were repeats.")
    known = next(filter(names.fingerprints.has_document, NAMES))
    assert "200 may be in the corpus" in names.generate(pattern=known, unique=True)[0].problem


def test_a_recipes_pattern_is_the_default_and_a_request_replaces_it(tmp_path):
    bundle = made(tmp_path, lines=NAMES, sampling={"pattern": "k[a-z]+", "unique": True})
    texts = {sample.text for sample in bundle.generate(n=30, seed=0)}
    assert len(texts) == 30 and {text[0] for text in texts} == {"k"}
    assert bundle.generate(pattern="b[a-z]+", seed=0)[0].text[0] == "b"
    assert len({sample.text[0] for sample in bundle.generate(n=30, seed=0, raw=True)}) > 1
    assert bundle.form.describe("ban").faults == ["It does not match the pattern."]


def test_a_pattern_confirms_no_guess_at_private_text(tmp_path):
    lines = [
        " ".join(pair) for pair in zip(*(toy_lines(seed=seed, words=MANY_WORDS) for seed in range(3)), strict=True)
    ]
    withheld = {}
    for public in (True, False):
        bundle = made(tmp_path / str(public), lines=lines, public=public)
        guesses = [line[:-4] for line in lines if bundle.fingerprints.has_document(line)][:20]
        withheld[public] = sum(bool(bundle.generate(pattern=guess, length=150)[0].problem) for guess in guesses)
    assert withheld[True] == 20 and withheld[False] < 6


def test_what_a_stop_string_leaves_of_a_unique_sample_is_new_too(names):
    known = next(filter(names.fingerprints.has_document, NAMES))
    (sample,) = names.generate(pattern=f"{known}(pp)?", stop="pp", unique=True, seed=0, temperature=10)
    assert "found 0 of 1" in sample.problem
