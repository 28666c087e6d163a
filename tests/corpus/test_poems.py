import json
import random
import re
import shlex
import unicodedata

import pytest

from olai.corpus import packaged, records
from olai.recipes.loading import load_recipe
from tests.corpus.samples import as_csv, as_json, as_zip, couplets, names, poems, tamil, words

COUPLETS, POEMS, OTHERS = couplets(), poems(), poems(seed=1)
LINES = [couplet.split("\n") for couplet in COUPLETS]
RNG = random.Random(1)
CHAPTERS = [tamil(RNG, 2) for _ in range(3)]
DECOYS = [{"couplet": f"{words(RNG, 4)}\n{words(RNG, 3)}", "mv": f"{tamil(RNG, 9)}\n{tamil(RNG, 8)}"} for _ in LINES]
IN_TENS = [COUPLETS[start : start + 10] for start in (0, 10, 20)]

KURAL_FILES = {
    "newline.json": as_json([{**decoy, "x": text} for decoy, text in zip(DECOYS, COUPLETS, strict=True)]),
    "numbered.json": as_json({"k": [{"Line2": b, "Line1": a, **d} for (a, b), d in zip(LINES, DECOYS, strict=True)]}),
    "neighbours.json": as_json([{"top": a, "bottom": b} for a, b in LINES]),
    "lists.json": as_json({"chapters": CHAPTERS, "kurals": [{"kural": lines} for lines in LINES]}),
    "bare lists.json": as_json(LINES),
    "line objects.json": as_json([{"lines": [{"n": 1, "t": a}, {"n": 2, "t": b}]} for a, b in LINES]),
    "dollars.json": as_json([f"{a}${b}" for a, b in LINES]),
    "escapes.json": json.dumps([f"{a}\r\n  {b} " for a, b in LINES]),
    "tags.json": as_json([{"v": f"{a} <BR/> {b}", "a": a, "b": b} for a, b in LINES]),
    "unbroken.json": as_json([f"{a}  {b}" for a, b in LINES]),
    "by number.json": as_json({str(n): {"ta": text} for n, text in enumerate(COUPLETS)}),
    "by chapter.json": as_json([{"name": name, "verses": ten} for name, ten in zip(CHAPTERS, IN_TENS, strict=True)]),
    "by book.json": as_json(dict(zip(["aram", "porul", "inbam"], IN_TENS, strict=True))),
    "key case.json": as_json([{"Kural" if n % 2 else "kural": text} for n, text in enumerate(COUPLETS)]),
    "rows.jsonl": "".join(as_json({"kural": lines}) + "\n\n" for lines in LINES),
    "rows as.json": "".join(as_json({"kural": text}) + "\n" for text in COUPLETS),
    "fenced.json": f"```json\n{as_json(COUPLETS)}\n```\n",
    "no ending": as_json(COUPLETS),
    "tabs.csv": as_csv([["n", "Verse"], *([n, f"{a}   {b}".replace(" ", "\t")] for n, (a, b) in enumerate(LINES))]),
    "two columns.tsv": as_csv([["எண்", "முதல்", "மறு"], *([n, *lines] for n, lines in enumerate(LINES))], "\t"),
    "headless.csv": as_csv(LINES),
    "blocks.txt": "\n\n".join(COUPLETS),
    "pairs.txt": "\n".join(COUPLETS),
    "one a line.txt": "\n".join(f"{a}\t{b}" for a, b in LINES),
    "book.txt": "".join(f"{CHAPTERS[0]}\n" + "".join(f"{t} {n}\n" for n, t in enumerate(ten)) for ten in IN_TENS),
    "files.zip": as_zip(
        {f"k/{n}.json": as_json({"k": t, **DECOYS[n]}) for n, t in reversed(list(enumerate(COUPLETS)))}
    ),
    "repository.zip": as_zip(
        {
            "r/README.md": "About",
            "r/index.json": as_json([{"name": name} for name in CHAPTERS]),
            "r/notes.txt": "Nothing here.",
            "r/kural.json": as_json(COUPLETS),
        }
    ),
}
POEM_FILES = {
    "records.json": as_json(
        [{"title": o[:30], "id": f"p-{n}", "x": p} for n, (p, o) in enumerate(zip(POEMS, OTHERS, strict=True))]
    ),
    "translated.json": as_json([{"translation": o, "x": p} for p, o in zip(POEMS, OTHERS, strict=True)]),
    "by title.json": as_json({f"Title {n}": poem.split("\n") for n, poem in enumerate(POEMS)}),
    "decomposed.json": json.dumps([unicodedata.normalize("NFD", poem) for poem in POEMS]),
    "blocks.txt": "\n\n".join(POEMS),
    "marked.txt": "".join(f"<|startoftext|>{poem}<|endoftext|>\n" for poem in POEMS),
    "rules.txt": "\n\n* * *\n\n".join(POEMS),
    "files.zip": as_zip({f"{n}.txt": poem + "\n" for n, poem in enumerate(POEMS)}),
}


@pytest.mark.parametrize("verse", ["kural", "any"])
@pytest.mark.parametrize("name", KURAL_FILES)
def test_couplets_are_found_however_they_are_kept(read, save, name, verse):
    result = read("poems", save(name, KURAL_FILES[name]), verse=verse)
    if (name, verse) == ("repository.zip", "any"):
        assert result.texts[-30:] == COUPLETS
    elif (name, verse) == ("book.txt", "any"):  # its headings are dropped only where the recipe says so
        assert result.texts == list(dict.fromkeys(KURAL_FILES[name].splitlines()))
        assert "`kural` recipe" in result.manifest.notes[0]
    else:
        assert result.texts == COUPLETS


@pytest.mark.parametrize("name", POEM_FILES)
def test_other_poems_are_found_too(read, save, name):
    result = read("poems", save(name, POEM_FILES[name]))
    assert (result.texts, result.manifest.separator) == (POEMS, "\n\n")


def test_long_poems_are_divided_at_their_gaps(read, save):
    long = ["\n".join(poems(20, seed)) for seed in range(12)]
    assert read("poems", save("a.txt", "\n\n".join(long))).texts == long


def test_stanzas_indentation_joiners_and_prices_stay(read, save):
    kept = [f"{poem}\n\n  क्\u200dष {n}" for n, poem in enumerate(POEMS)] + ["it costs $5 or $ 6"]
    for file in (save("a.json", as_json(kept)), save("a.txt", "\n\n\n".join(kept))):
        result = read("poems", file)
        assert (result.texts, result.manifest.separator) == (kept, None)


def test_an_ambiguous_file_is_refused_with_settings_that_work_as_typed(read, refused, save):
    file = save("a.csv", as_csv([["first draft", "fair copy"], *zip(POEMS, OTHERS, strict=True)]))
    message = refused("poems", file)
    assert POEMS[0][:20] in message
    typed = [shlex.split(option)[0] for option in re.findall(r"--set (.*)", message)]
    chosen = [load_recipe("poems", [file], [setting]).corpus.text for setting in typed]
    assert [read("poems", file, text=text).texts for text in chosen] == [POEMS, OTHERS]


def test_sections_are_offered_together(read, refused, save):
    file = save("a.json", as_json({"early": [{"x": x} for x in POEMS], "late": [{"x": x} for x in OTHERS]}))
    assert "[early[].x, late[].x][]" in refused("poems", file)
    assert read("poems", file, text="[early[].x, late[].x][]").texts == POEMS + OTHERS


@pytest.mark.parametrize(
    "record",
    [
        lambda n: {"title": f"Number {n}", "translation": POEMS[n]},
        lambda n: {"text": POEMS[n], "ta": COUPLETS[n].replace("\n", " , ") * 2},
        lambda n: {"text": OTHERS[n].replace("\n", " "), "x": POEMS[n]},
    ],
    ids=["only a translation", "a rival in another script", "prose with the better name"],
)
def test_a_translation_or_commentary_is_never_taken_silently(refused, save, record):
    assert "--set" in refused("poems", save("a.json", as_json([record(n) for n in range(30)])))


@pytest.mark.parametrize("name", ["records.json", "blocks.txt"])
def test_the_kural_recipe_refuses_other_verse(refused, save, name):
    assert "two-line Tamil verse" in refused("poems", save(name, POEM_FILES[name]), verse="kural")


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("b", "by"),
        ("B", "shelf[].by"),
        ("shelf[].b", "by"),
        ("shelf[?n != 'x'].b", "shelf[?n != 'x'].by"),
        ("[b]", "by"),
        ("join('', [b])", "join('', [by])"),
    ],
)
def test_fields_are_named_by_key_or_jmespath(read, save, text, label):
    shelf = [{"n": n, "a": POEMS[n], "b": OTHERS[n], "by": n % 3} for n in range(30)]
    result = read("poems", save("a.json", as_json({"shelf": shelf})), text=text, label=label)
    assert (result.texts, result.columns["label"]) == (OTHERS, ["0", "1", "2"] * 10)


@pytest.mark.parametrize("settings", [{"text": "nope"}, {"text": "[["}, {"label": "nope"}])
def test_a_named_field_that_is_not_there_is_refused(refused, save, settings):
    assert "=[].x" in refused("poems", save("a.json", POEM_FILES["records.json"]), **settings)


def test_a_couplets_label_is_the_field_that_groups_ten(read, save):
    labels = read("poems", save("a.json", KURAL_FILES["by chapter.json"])).columns["label"]
    assert labels == [chapter for chapter in CHAPTERS for _ in range(10)]


def test_a_known_couplet_gets_its_chapter_with_no_field(read, save):
    texts, chapters = zip(*packaged.couplets()[::50], strict=True)
    assert read("poems", save("a.json", as_json(texts))).columns["label"] == list(chapters)


def test_other_couplets_get_no_chapter(read, save):
    assert read("poems", save("a.json", as_json(COUPLETS))).columns["label"] == [None] * 30


def test_every_drop_is_counted(read, save):
    rows = [*({"poem": poem} for poem in [*POEMS, POEMS[0], " ", None]), {"title": "Lost"}]
    dropped = read("poems", save("a.json", as_json(rows))).manifest.dropped
    assert dropped == {"duplicate": 1, "empty": 2, "record without the text field": 1}


def test_sources_of_different_shapes_are_read_together(read, save):
    files = [save("a.json", POEM_FILES["records.json"]), save("b.csv", as_csv([["poem"], *zip(OTHERS)]))]
    assert read("poems", *files).texts == POEMS + OTHERS
    assert read("poems", files[0].parent).texts == POEMS + OTHERS


def test_a_file_keeps_its_field_from_batch_to_batch(read, save, monkeypatch):
    monkeypatch.setattr(records, "_BATCH_SIZE", 2000)
    rows = [{"a": POEMS[n], **({"b": OTHERS[n]} if n > 15 else {})} for n in range(30)]
    assert read("poems", save("a.jsonl", "\n".join(map(as_json, rows)))).texts == POEMS


def test_the_only_text_in_a_table_may_be_short(read, save):
    rows = [["name", "born", "sex"], *([name, f"{n + 1} May 1990", "MF"[n % 2]] for n, name in enumerate(names()))]
    result = read("poems", save("a.csv", as_csv(rows)))
    assert (result.texts, result.manifest.separator) == (names(), "\n")
