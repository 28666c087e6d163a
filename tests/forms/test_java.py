import random
import shutil
import zipfile

import pytest

from benchmarks.javac import parses
from olai.forms import Budget
from olai.forms.java import JavaForm, MethodMask
from olai.forms.java.layout import lay_out
from olai.inference.bundle import Bundle
from olai.schemas.errors import BadRequest
from olai.schemas.recipe import Recipe
from olai.text.java import KEYWORDS, lexemes
from tests.toys import WORDS, toy_bundle

JAVA = JavaForm({})
needs_javac = pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")

LAID_OUT = """@Override
static public <T extends Comparable<T>> Map<T, List<int[]>> sort(final T first, String... rest) throws Oops {
    int[][] grid = {{1, 0x1F}, {}};
    for (int i = 0; i < grid.length >> 1; i++) {
        switch (i) {
            case 0:
                count += (int) -2.5e3f;
                break;
            default:
                rest[i] = i > 1 ? "a;{\\"" : '}' + "";
        }
    }
    try (var in = open(String[]::new)) {
        in.each(line -> {
            System.out.println(line);
        });
    } catch (Oops | Error error) {
        throw error;
    }
    do {
        count--;
    } while (first instanceof Number number);
    return new Sorter<>() {
        int size() {
            return 0;
        }
    }.done();
}"""
WRONG = [
    "int f() { a; }",
    "int f() { return 1 }",
    "int f() { try { } }",
    "int f() { if (a) int b = 1; }",
    "int f() { return 2147483648; }",
    "int f() { return 09; }",
    "int f() { return 'ab'; }",
    'int f() { return "\\q"; }',
    "int f() { return new int[]; }",
    "int f(int... a, int b) { }",
    "public public int f() { }",
    "int f() { } }",
    "int f() {",
    "int f();",
    "int f = 1;",
    "Other() { }",
    "",
]
SIGNS = """a B 1 2.0 'c' "s" null ( ) { } [ ] ; , . @ = < > >> ? : :: -> ... + - ++ ! & |"""
# javac 17 misreads a `yield` before a primitive type, as in `yield int.class;`.
ATOMS = [*sorted(KEYWORDS - {"yield"}), *SIGNS.split()]


def squeezed(code):
    return [found[0] for found in lexemes(code)]


def random_method(chance, wander=20):
    """A walk through the mask that wanders, and then takes a short way out."""
    text = chance.choice(["", "void f() { ", "void f() { ", "int f() { return "])
    mask = MethodMask().through(text)
    for step in range(3 * wander):
        ways = [(atom, after) for atom in ATOMS if (after := mask.after(f"{atom} "))]
        chance.shuffle(ways)
        atom, mask = ways[0] if step < wander else min(ways, key=lambda way: min(map(len, way[1].stacks)))
        text += f"{atom} "
        if mask.done:
            return text
    return None


def test_a_method_passes_the_check_and_the_mask_at_every_character():
    mask = MethodMask()
    for character in LAID_OUT:
        assert not mask.done and mask.after("") is None
        mask = mask.after(character)
    assert mask.done and JAVA.check(f"/** A. */ {LAID_OUT} // b") is None


@pytest.mark.parametrize("code", WRONG)
def test_what_is_not_a_method_fails_both(code):
    assert JAVA.check(code)
    assert not ((mask := MethodMask().through(code)) and mask.done)


def test_a_fault_names_its_line():
    found = JAVA.describe("int f() {\n    return 1\n}\n")
    assert found.faults == ["Line 3: `}` cannot stand there in a method."]
    assert [bool(part.fault) for part in found.parts] == [False, False, True]


def test_nesting_past_all_reason_is_refused():
    assert JAVA.check("int f() { return " + "(" * 20_000)
    assert MethodMask().through('int f() { return "' + "a" * 20_000) is None


@needs_javac
def test_javac_agrees_with_the_grammar():
    assert parses([LAID_OUT, *WRONG]) == [True] + [False] * len(WRONG)
    chance = random.Random(0)
    walks = [lay_out("", text) for _ in range(120) if (text := random_method(chance))]
    assert len(walks) > 60
    assert sum(parses(walks)) >= 0.98 * len(walks)  # javac guesses at `<`, and is wrong on a few absurd expressions


def test_every_method_of_a_real_library_passes(corpora):
    with zipfile.ZipFile(corpora / "java/commons-lang3.zip") as archive:
        files = [archive.read(name).decode() for name in archive.namelist() if name.endswith(".java")]
    methods = [method for file in files for method in JAVA.examples(file)]
    assert len(methods) > 3000 and [method for method in methods if JAVA.check(method)] == []


def test_layout_follows_the_braces():
    assert lay_out("", " ".join(LAID_OUT.split()).replace(" ", "\n", 1)) == LAID_OUT
    assert lay_out("", "int f( int a,int b ){if(a==b){a=1;}else{}}") == (
        "int f(int a, int b) {\n    if (a == b) {\n        a = 1;\n    } else {\n    }\n}"
    )


def test_layout_goes_on_from_any_point_of_a_prompt():
    for at in range(len(LAID_OUT)):
        assert LAID_OUT[:at] + lay_out(LAID_OUT[:at], LAID_OUT[at:]) == LAID_OUT


@pytest.mark.parametrize("prompt", ["package a;", "int f() { a + b", "int x = ", "/* open", "வணக்கம்!"])
def test_a_prompt_that_starts_no_method_is_refused(prompt):
    with pytest.raises(BadRequest, match=r"Line 1: `.*--raw"):
        JAVA.mask(prompt, Budget())


@pytest.fixture(scope="module", params=["characters", "java", "bpe"])
def writer(request, tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("java"), random.Random(0)
    (source := folder / "source").mkdir()
    methods = []
    for number in range(40):
        for name, one, other in (chance.sample(WORDS[:4], 3) for _ in range(4)):
            body = f"        if ({one} > 0) {{\n            return {other};\n        }}\n        return {one} + 1;\n"
            methods.append(f"    public static int {name}(int {one}, int {other}) {{\n{body}    }}\n")
        (source / f"C{number}.java").write_text(f"class C{number} {{\n{''.join(methods[-4:])}}}\n")
    variants = {"a": {"network": {"units": 8}, "tokenizer": {"kind": request.param}}, "mixed": {"mix": {"of": "a"}}}
    corpus = {"kind": "java", "sources": [str(source)]}
    recipe = Recipe(
        name="java", corpus=corpus, variants=variants, sampling={"form": "java", "length": 600, "temperature": 0.8}
    )
    return toy_bundle(folder, recipe, "mixed"), [squeezed(method) for method in methods]


@pytest.mark.parametrize("prompt", ["", "public static int", "public static int ", "// Adds.\nint f(int ash) {\n"])
def test_samples_are_whole_new_methods_that_go_on_from_the_prompt(writer, prompt):
    bundle, training = writer
    for sample in bundle.generate(prompt, n=4, seed=0):
        assert (JAVA.check(sample.text), sample.problem) == (None, None)
        assert sample.text.startswith(prompt) and sample.text.endswith("\n}")
        assert squeezed(sample.text) not in training


def test_even_random_weights_finish_their_methods(writer):
    noise = Bundle.open(writer[0].path.parents[1] / "a-0" / "bundle")
    assert [sample.problem for sample in noise.generate(n=6, length=200, seed=0)] == [None] * 6


def test_a_method_that_does_not_fit_the_length_is_reported(writer):
    (sample,) = writer[0].generate(length=4, seed=0)
    assert sample.finish == "length" and "not finished" in sample.problem
