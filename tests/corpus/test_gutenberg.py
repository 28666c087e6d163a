import pytest

from olai.corpus.readers.gutenberg import words_of
from tests.corpus.samples import prose

WORK = f"A TITLE\n\nProduced by the Royal Players, long ago.\n\n{prose()}"
HEADER = "The Project Gutenberg eBook of A Title\n\nSome terms.\n\nTitle: A Title\n\n"
START = "*** START OF THE PROJECT GUTENBERG EBOOK A TITLE ***\n"
END = "\n\n*** END OF THE PROJECT GUTENBERG EBOOK A TITLE ***\n\nMore terms.\n"
SMALL_PRINT = "***START**THE SMALL PRINT!**\nWhy?\n\nSome terms.\n\n*END*THE SMALL PRINT! FOR ALL*Ver.1*END*\n\n"
SIGN_OFF = "\n\nEnd of the Project Gutenberg Etext of A Title\n\n"
NOTICE = "<<THIS ELECTRONIC VERSION OF IT\nIS NOT FOR SALE.>>\n"
WRAPPINGS = {
    "today": HEADER + START + WORK + END,
    "none": WORK,
    "wrapped markers": (HEADER + START + WORK + END).replace("EBOOK A ", "EBOOK A\n").replace("*** ", "***"),
    "credits": f"{HEADER}{START}\n\nProduced by A and\nB.\n\nProject Gutenberg has more.\n\n{WORK}{SIGN_OFF}{END}",
    "a credit after the title": HEADER + START + WORK.replace("\n\n", "\n\nThis etext was typed by A.\n\n", 1) + END,
    "small print": HEADER + SMALL_PRINT + WORK + "\x1a",
    "small print at the end": HEADER + START + WORK + SIGN_OFF + SMALL_PRINT,
    "both markers": HEADER + SMALL_PRINT + "SamplingModel: A\n\n" + START + WORK + SIGN_OFF,
    "notices that touch the work": HEADER + SMALL_PRINT + WORK.replace("né.\n", "né.\n" + NOTICE, 5),
    "an editor's note": f"{HEADER}{START}{WORK}\n* CONTENT NOTE (1) *\n\nA remark.\n\n* END CONTENT NOTE *{END}",
    "spaces at line ends": (HEADER + START + WORK + END).replace("\n", " \r\n"),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_only_the_work_is_left(read, save, name):
    assert read("gutenberg", save("a.txt", WRAPPINGS[name])).text == WORK


@pytest.mark.parametrize(
    "between",
    [END + HEADER + START, SIGN_OFF, SIGN_OFF + HEADER + SMALL_PRINT],
    ids=["joined files", "a collection", "joined old files"],
)
def test_a_second_work_in_the_file_is_not_lost(read, save, between):
    second = prose(seed=1)
    text = read("gutenberg", save("a.txt", HEADER + START + WORK + between + second + END)).text
    assert text.split() == (WORK + second).split()


@pytest.mark.parametrize("kind", ["text", "poems"])
def test_other_recipes_leave_the_licence_out_too(read, save, kind):
    assert " ".join(read(kind, save("a.txt", WRAPPINGS["credits"])).texts).split() == WORK.split()


def test_a_long_paragraph_loses_only_the_line_of_a_notice(read, save):
    work = WORK.replace("\n\n", "\n")
    book = HEADER + START + work.replace("né.\n", "né.\nRead more at Project Gutenberg.\n", 1) + END
    assert read("gutenberg", save("a.txt", book)).text == work


@pytest.mark.parametrize("apostrophe", ["'", "’"])
def test_words_are_runs_of_four_to_nine_letters_with_no_apostrophe(apostrophe):
    text = "Thou mak'st the HOUSE-keeper's lords' 'twere o'erthrow wonderfully well, Thou".replace("'", apostrophe)
    assert list(words_of([text])) == ["thou", "house", "twere", "well", "thou"]


def test_the_first_examples_are_sliced_in_order(read, save):
    result = read("gutenberg", save("a.txt", WRAPPINGS["today"]), words=True, examples=10_000)
    words = " ".join(result.texts).split(" ")
    assert words == list(words_of([WORK]))[: len(words)]
    assert (result.manifest.running, result.manifest.separator) == (False, " ")
    order = ["train", "validation", "test"]
    assert result.columns["split"] == sorted(result.columns["split"], key=order.index)
    for split, examples in zip(order, (8000, 1000, 1000), strict=True):
        texts = [text for text, found in zip(result.texts, result.columns["split"], strict=True) if found == split]
        assert sum(len(word) - 2 for text in texts for word in text.split()) == pytest.approx(examples, abs=7)


def test_with_no_limit_all_words_are_kept(read, save):
    result = read("gutenberg", save("a.txt", WRAPPINGS["today"]), words=True)
    assert " ".join(result.texts).split(" ") == list(words_of([WORK]))


def test_too_few_examples_are_refused(refused, save):
    assert "too small to split" in refused("gutenberg", save("a.txt", prose(3)), words=True, examples=10_000)
