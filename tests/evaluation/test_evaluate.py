import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.corpus.ingest import ingest
from olai.evaluation import overlap
from olai.evaluation.evaluate import evaluate, sample_metrics
from olai.evaluation.overlap import overlaps
from olai.forms.java import JavaForm
from olai.inference.fingerprints import Fingerprints
from olai.recipes.loading import load_recipe
from olai.schemas.recipe import Recipe
from tests.toys import toy_bundle, toy_lines, toy_recipe

TEXTS = st.lists(st.lists(st.sampled_from("abc,"), max_size=12).map(" ".join), max_size=4)


@given(texts=TEXTS, training=TEXTS, block=st.sampled_from([1, 10**6]))
def test_runs_are_those_that_a_plain_search_finds(texts, training, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "_BLOCK_CHARACTERS", block)
        found = overlaps(texts, training)
    for words, own in zip(map(str.split, texts), found, strict=True):
        starts = [[" ".join(words[at:end]) for end in range(at + 1, len(words) + 1)] for at in range(len(words))]
        assert own.runs == [sum(any(run in text for text in training) for run in runs) for runs in starts]


def test_copied_spans_ignore_layout_and_never_cross_documents():
    text = "so  ash\nelm oak fern ivy 春眠不觉"
    (found,) = overlaps([text], ["ash elm oak", "fern ivy", "春眠不同"])
    assert [text[start:end] for start, end in found.copied(3)] == ["ash\nelm oak", "春眠不"]


def test_figures_count_what_they_are_named_for():
    training = ["ash elm oak fern"]
    found = sample_metrics(
        overlaps([*training, "ash elm yew", "ash elm yew"], training), Fingerprints.of(training), None
    )
    assert found == pytest.approx(
        {
            "real_words": 8 / 10,
            "copies": 1 / 3,
            "loops": 0,
            "longest_copy": 4,
            "mean_longest_copy": 8 / 3,
            "novel_2grams": 2 / 7,
            "novel_3grams": 2 / 4,
            "novel_4grams": 0,
            "distinct": 2 / 3,
            "distinct_bigrams": 4 / 7,
            "median_words": 3,
        }
    )


def test_a_long_recital_is_a_copy_among_any_other_words_and_four_times_in_a_row_is_a_loop():
    training = " ".join(toy_lines(12))
    texts = [f"{' '.join(toy_lines(12, seed=1))} {training}", "so benu benu benu benu it", "no no no", ""]
    found = sample_metrics(overlaps(texts, [training]), Fingerprints.of([training]), None)
    assert (found["copies"], found["loops"]) == (1 / 4, 1 / 4)


@pytest.mark.parametrize("layout", ["items", "running"])
def test_an_evaluation_sets_samples_beside_real_text(tmp_path, layout):
    sampling = {"prompts": ["", "oak"], "temperatures": [0.5, 1.0], "length": 60}
    recipe = toy_recipe(tmp_path, toy_lines(1500), layout=layout, sampling=sampling)
    dataset, noise, fluent = (
        ingest(recipe.corpus, tmp_path),
        *(toy_bundle(tmp_path, recipe, v) for v in recipe.variants),
    )
    found = evaluate(fluent, dataset)
    assert evaluate(noise, dataset).metrics["raw_real_words"] < 0.2 < 0.7 < found.metrics["raw_real_words"]
    assert found.metrics["real_real_words"] > 0.8 and found.metrics["samples_copies"] == 0
    assert [(row.prompt, row.temperature) for row in found.samples] == [("", 0.5), ("", 1), ("oak", 0.5), ("oak", 1)]
    assert all(row.text.startswith(row.prompt) for row in found.samples)
    assert evaluate(fluent, dataset) == found


def test_with_a_form_the_mask_is_not_credited_to_the_network(tmp_path):
    sampling = {"form": "kural", "prompts": ["காதல்", "love"], "temperatures": [1.0], "length": 120}
    variants = {"tuned": {"network": {"units": 8, "window": 2}}}
    recipe = Recipe(name="kural", corpus=load_recipe("kural").corpus, sampling=sampling, variants=variants)
    found = evaluate(toy_bundle(tmp_path, recipe), ingest(recipe.corpus, tmp_path))
    assert (found.metrics["samples_valid"], found.metrics["raw_valid"], found.metrics["raw_shape"]) == (1, 0, 0)
    assert found.metrics["real_valid"] > 0.7
    assert [(row.raw, bool(row.problem)) for row in found.samples] == [(False, False), *[(r, True) for r in (1, 0, 1)]]


def test_a_raw_java_sample_is_judged_by_its_first_member():
    java = JavaForm({})
    assert java.trim("int f() {\n        for (;;) {}\n    }\n    int g(") == "int f() {\n    for (;;) {}\n}"
    assert java.trim("int count;\n    int f() {") == "int count;"


@pytest.mark.parametrize(
    ("text", "loops"),
    [("oak fern fern fern", 1), ("oak fern fern elm", 0), (", 0" * 9, 1), ("// " + "-" * 78, 0), ("." * 400, 1)],
)
def test_a_loop_is_a_repeat_of_words_and_not_a_ruled_line(text, loops):
    assert sample_metrics(overlaps([text], ["oak"]), Fingerprints.of([]), None)["loops"] == loops
