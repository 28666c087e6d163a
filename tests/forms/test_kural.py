import pytest

from olai.corpus.ingest import ingest
from olai.forms import Budget, Example
from olai.forms.kural import KuralForm
from olai.forms.kural.metre import readings
from olai.forms.kural.scansion import lines_of, scan
from olai.recipes.loading import load_recipe
from olai.schemas.errors import BadRequest
from olai.schemas.recipe import Recipe
from tests.toys import toy_bundle

LINE = "அன்பு மலரும் அகத்தினில் என்றுமே"
VARIANTS = {
    "random": {"network": {"units": 8}},
    "pieces": {"network": {"units": 8}, "tokenizer": {"kind": "bpe", "size": 300}},
    "mixed": {"mix": {"of": "random"}},
}


@pytest.fixture(scope="module")
def kural(tmp_path_factory):
    folder, built_in = tmp_path_factory.mktemp("kural"), load_recipe("kural")
    recipe = Recipe(name="kural", corpus=built_in.corpus, sampling=built_in.sampling, variants=VARIANTS)
    bundles = {variant: toy_bundle(folder, recipe, variant) for variant in VARIANTS}
    return bundles, [document.text for document in ingest(recipe.corpus, folder).documents("train")]


@pytest.mark.parametrize("variant", VARIANTS)
def test_even_random_weights_write_couplets_that_scan_without_a_licence(kural, variant):
    for sample in kural[0][variant].generate(n=25, temperature=1.5, seed=0):
        found = scan(sample.text)
        assert (found.faults, sample.problem) == ([], None)
        assert all(part.pattern == readings(part.text, False)[0].units for part in found.parts)


def test_couplets_are_new_and_mostly_rhyme_in_real_words(kural):
    bundles, training = kural
    lines = {tuple(line) for text in training for line in lines_of(text)}
    words = {word for line in lines for word in line}
    texts = [sample.text for sample in bundles["mixed"].generate(n=40, temperature=0.4, seed=0)]
    written = [tuple(line) for text in texts for line in lines_of(text)]
    assert not lines & set(written)
    assert sum(word in words for line in written for word in line) > 0.8 * 7 * len(texts)
    assert sum(scan(text).traits["etukai"] for text in texts) > 0.6 * len(texts)


def test_a_training_line_may_be_the_prompt_but_is_not_finished_as_it_was(kural):
    bundles, training = kural
    first, second = next(text for text in training if not scan(text).faults).splitlines()
    for sample in bundles["mixed"].generate(f"{first}\n", n=5, temperature=0, seed=0):
        assert sample.problem is None and lines_of(sample.completion) != lines_of(second)


@pytest.mark.parametrize("variant", ["mixed", "pieces"])
def test_couplets_start_with_the_prompt(kural, variant):
    bundle = kural[0][variant]
    typed = ["க", "அன்பு ", "அன்பு,", " அன்பு ம", LINE, f"{LINE} ", f"{LINE}\n", f"{LINE}\nஇன்பம் வளரும் இனிது"]
    needs_elision = "அன்பு மலரும் அகத்தினில் என்றென்றாற்கு\n"
    for prompt in [*bundle.manifest.recipe.sampling.prompts, *typed, needs_elision]:
        for sample in bundle.generate(prompt, n=2, seed=0):
            assert sample.text.startswith(prompt) and (scan(sample.text).faults, sample.problem) == ([], None)


@pytest.mark.parametrize(
    ("prompt", "cause"),
    [
        ("love", "Foot 1, love, is not Tamil"),
        ("அன்பு அன்பு", "Foot 2, அன்பு, starts with ner"),
        ("கல் ", "Foot 1, கல், is ner"),
        ("காகாகாகா", "three that end in ner"),
        pytest.param("கா" * 9000, "Foot 1", id="endless"),
        ("அன்பு\n", "this has 1"),
        (f"{LINE} இன்பம்", "this has 5"),
        (f"{LINE}\nஇன்பம் வளரும் இனிதாம்", "Foot 7"),
        (f"{LINE}\nஇன்பம் வளரும் இனிது\nஅன்பு", r"4 \+ 3 \+ 1"),
    ],
)
def test_a_prompt_that_starts_no_kural_is_refused_with_the_cause(prompt, cause):
    with pytest.raises(BadRequest, match=f"{cause}.*--raw"):
        KuralForm({}).mask(prompt, Budget())


def test_raw_samples_are_free_of_the_form(kural):
    samples = kural[0]["random"].generate("love", n=5, raw=True, seed=0)
    assert all(scan(sample.text).faults and not sample.problem for sample in samples)


@pytest.mark.parametrize(("options", "problem"), [({"length": 9}, "greater length"), ({"stop": "\n"}, "stop string")])
def test_a_couplet_cut_short_is_reported(kural, options, problem):
    (sample,) = kural[0]["mixed"].generate(seed=0, **options)
    assert sample.completion and "\n" not in sample.text and problem in sample.problem


def test_a_lexicon_lists_words_by_their_units_if_they_are_common_enough():
    documents = [Example("அன்பு மலரும் பூ"), Example("இன்பம் x அன்பு இனிது.")]
    assert KuralForm.learn(documents, 1) == {"N.": ["பூ"], "NR": ["அன்பு", "இன்பம்"], "R.": ["இனிது"], "RR": ["மலரும்"]}
    assert [word for words in KuralForm.learn(documents, 2).values() for word in words] == ["அன்பு"]
