import pytest
from hypothesis import given
from hypothesis import strategies as st

from olai.recipes.loading import built_in_names, choose_variants, load_recipe, model_name_for
from olai.recipes.writing import recipe_toml
from olai.schemas.errors import BadRecipe
from tests.toys import toy_lines

RECIPE = """
name = "trees"
[corpus]
kind = "text"
sources = ["trees.txt"]
[training]
seconds = 9
[variants.small]
network = { units = 8 }
training = { passes = 2 }
[variants.large]
network = { units = 64 }
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "trees.toml").write_text(RECIPE)
    return path


def budgets(recipe):
    return {name: (v.training.seconds, v.training.steps, v.training.passes) for name, v in recipe.variants.items()}


@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_recipe_loads_and_is_the_same_once_written_out(name, tmp_path):
    recipe = load_recipe(name)
    (written := tmp_path / "again.toml").write_text(recipe_toml(recipe), "utf-8")
    assert load_recipe(written) == recipe


def test_a_shared_budget_on_the_command_line_replaces_every_variants_own(file):
    assert budgets(load_recipe(file)) == {"small": (None, None, 2), "large": (9, None, None)}
    assert set(budgets(load_recipe(file, settings=["training.steps=5"])).values()) == {(None, 5, None)}


def test_one_variants_setting_leaves_the_others_alone(file):
    recipe = load_recipe(file, settings=["variants.small.training.steps=5"])
    assert budgets(recipe) == {"small": (None, 5, None), "large": (9, None, None)}


def test_values_take_the_type_of_their_key(file):
    settings = [
        "name=2024",
        "corpus.text=[].lines",
        "network.dropout=0.5",
        'sampling.prompts=["a=b"]',
        "network.units=",
    ]
    recipe = load_recipe(file, settings=settings)
    network = recipe.variants["large"].network
    assert (recipe.name, recipe.corpus.text, recipe.sampling.prompts) == ("2024", "[].lines", ("a=b",))
    assert (network.dropout, network.units) == (0.5, None)


def test_python_values_mean_what_the_command_line_does(file):
    as_values = {"training.steps": 5, "sampling.prompts": ['"அ"\n'], "network": {"units": 4}, "description": "[1]"}
    as_text = ["training.steps=5", r'sampling.prompts=["\"அ\"\n"]', "network={units=4}", "description='[1]'"]
    assert load_recipe(file, settings=as_values) == load_recipe(file, settings=as_text)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("training.secnds=3", r"training\.secnds is not a key.*Did you mean seconds\?"),
        ("trainig.seconds=3", r"Did you mean training\?"),
        ("corpus.validaton=0.2", r"corpus\.validaton is not a key.*Did you mean validation\?"),
        ("training.units=3", r"Did you mean network\.units\?"),
        ("variants.smal.network.units=3", r"no variant 'smal'\. Did you mean small\?"),
        ("training.seconds=-1", r"training\.seconds is '-1', but it should be greater than 0"),
        ("training.seconds=nan", "finite"),
        ("corpus.kind=prose", "Choose from 'poems'"),
        ("name=a/b", "a name is up to 64"),
        ("sampling.prompts=a", "should be a list"),
        ("name.first=a", "name is a value"),
        ("seconds", "not KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_refused_with_its_key_and_the_way_out(file, setting, message):
    with pytest.raises(BadRecipe, match=message):
        load_recipe(file, settings=[setting])


KEYS = ["name", "corpus", "kind", "sources", "variants", "small", "training", "network", "mix", "of", "gate", "limits"]
VALUES = ["", "1", "[]", "[1]", "{}", "{a=1}", "small", ".", "\0", "\ud800"]


@given(st.lists(st.tuples(st.lists(st.sampled_from(KEYS), min_size=1, max_size=4), st.sampled_from(VALUES))))
def test_any_settings_give_a_recipe_or_a_message(pairs):
    try:
        assert load_recipe("kural", settings=[f"{'.'.join(keys)}={value}" for keys, value in pairs]).variants
    except BadRecipe as refusal:
        assert str(refusal).endswith((".", "?"))


def test_a_recipes_sources_lie_beside_it_and_the_command_lines_in_the_working_folder(file, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "else[where]").mkdir()
    monkeypatch.chdir(elsewhere)
    assert load_recipe("../trees.toml").corpus.sources == (str(elsewhere / ".." / "trees.txt"),)
    found = load_recipe(file, ["a.txt", "*.md", "https://127.0.0.1/b.txt"]).corpus.sources
    assert found == (str(elsewhere / "a.txt"), f"{tmp_path}/else[[]where]/*.md", "https://127.0.0.1/b.txt")


def test_a_byte_order_mark_and_crlf_change_nothing(file):
    clean = load_recipe(file)
    file.write_bytes(RECIPE.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_recipe(file) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"name = ", "not valid TOML"), (RECIPE.encode("utf-16"), "not in UTF-8"), (b"", "name is missing")],
)
def test_a_broken_file_is_named(file, content, message):
    file.write_bytes(content)
    with pytest.raises(BadRecipe, match=f"trees.toml.*{message}"):
        load_recipe(file)


def test_a_misspelled_recipe_or_variant_gets_the_nearest_name(file):
    with pytest.raises(BadRecipe, match=r"Did you mean kural\?"):
        load_recipe("kurral")
    with pytest.raises(BadRecipe, match=r"Did you mean large\?"):
        choose_variants(load_recipe(file), ["lrage"])


def test_a_source_alone_picks_a_recipe_and_names_the_model(tmp_path):
    (source := tmp_path / "My Trees.txt").write_text("\n".join(toy_lines()))
    with pytest.raises(BadRecipe, match="give it as --source"):
        load_recipe(source)
    recipe = load_recipe(sources=source)
    assert (recipe.name, recipe.corpus.kind) == ("My-Trees", "text")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("/data/திருக்குறள்.json", "திருக்குறள்"),
        ("/data/books/**/*.txt", "books"),
        ("https://me:secret@127.0.0.1/poems.tar.gz?token=secret", "poems"),
        ("https://me:secret@localhost/", "localhost"),
        ("/data/!!!.txt", "corpus"),
    ],
)
def test_a_model_is_named_after_its_source(source, name):
    assert model_name_for(source) == name
