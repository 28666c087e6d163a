import gzip
import io
import os
import tarfile

import pandas as pd
import pyarrow as pa
import pytest

from olai.corpus import limits
from olai.corpus.in_memory import as_source
from tests.corpus.samples import as_csv, as_zip, names, poems, prose

FILES = {f"book/{n}.txt": prose(50, seed=n) for n in (1, 2, 10)}
TEXT = "".join(FILES.values())
CLUTTER = {
    "book/.git/HEAD": "ref",
    "__MACOSX/book/._1.txt": "x",
    "book/cover.png": "x",
    "book/3.txt": bytes(range(256)),
}


def as_tar(files, mode="w"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in files.items():
            content = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(f"./{name}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize("name", ["a.zip", "a.jar", "a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz", "folder"])
def test_clutter_is_passed_over_and_counted(read, save, tmp_path, name):
    files = FILES | CLUTTER
    if name == "folder":
        for inner, content in files.items():
            save(f"folder/{inner}", content)
    else:
        save(name, as_tar(files, f"w:{name[6:]}") if ".tar" in name else as_zip(dict(reversed(files.items()))))
    result = read("text", tmp_path / name)
    assert result.text == TEXT
    assert result.manifest.dropped == {"hidden file": 2, "other kind of file": 1, "binary file": 1}


def test_globs_and_several_sources(read, save, tmp_path):
    files = [save(f"[a]/{name}".replace(".txt", ".story"), text) for name, text in FILES.items()]
    assert read("text", tmp_path / "[a]/**/*.story").text == TEXT
    result = read("text", *files)
    assert (result.text, [source.name for source in result.manifest.sources]) == (TEXT, [f.name for f in files])


def test_a_folder_may_hold_archives_loops_odd_names_and_the_home(read, save, tmp_path):
    save("1.txt.gz", gzip.compress(FILES["book/1.txt"].encode()))
    save("2.zip", as_zip({"a.txt": FILES["book/2.txt"]}))
    save(os.fsdecode(b"3\xff.txt"), FILES["book/10.txt"])
    (tmp_path / "loop").symlink_to(tmp_path)
    first, second = read("text", tmp_path), read("text", tmp_path)
    assert (first.text, first.manifest.name) == (TEXT, second.manifest.name)


def test_what_is_not_there_is_refused(refused, save, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "does not exist" in refused("text", tmp_path / "nope.txt")
    assert "matches no file" in refused("text", tmp_path / "*.txt")
    assert "is a pipe" in refused("text", tmp_path / "pipe")
    assert "other kind of file: 1, first a.png" in refused("text", save("pictures/a.png", "x").parent)
    assert "--source" in refused("text")


def test_a_tar_cut_between_its_members_is_truncated(refused, save):
    whole = as_tar(FILES)
    assert "truncated" in refused("text", save("a.tar", whole[: whole.index(b"./book/10.txt")]))


def test_a_file_that_unpacks_out_of_all_proportion_is_refused(refused, save):
    assert "times its packed size" in refused("text", save("a.gz", gzip.compress(b"and so on\n" * 1_000_000, 6)))


def test_a_zip_that_is_read_out_of_order_is_not_taken_for_one(read, save):
    large = "".join(f"{n}{text}" for n in range(60) for text in FILES.values()).replace("\n", " ")
    calls = []
    read(
        "text", save("a.zip", as_zip({"3.txt": "Last.", "1.txt": large})), progress=lambda *call: calls.append(call[1])
    )
    assert calls == sorted(calls)


@pytest.mark.parametrize("limit", ["UNPACKED", "MEMBERS", "DOCUMENT"])
@pytest.mark.parametrize("pack", [as_zip, as_tar])
def test_past_a_limit_the_refusal_names_it(refused, save, monkeypatch, limit, pack):
    low = getattr(limits, limit)._replace(maximum=2 if limit == "MEMBERS" else 30_000 if limit == "UNPACKED" else 1000)
    monkeypatch.setattr(limits, limit, low)
    assert f"limit of {low.maximum:,} {low.of}" in refused("text", save("a", pack(FILES)))


def texts_by_split(result):
    rows = list(zip(result.texts, result.columns["split"], strict=True))
    return {name: [text for text, split in rows if split == name] for name in ("train", "validation", "test")}


def test_held_out_files_are_their_splits_even_within_the_training_folder(read, save):
    train, validation, test = (save(f"data/{n}.txt", prose(count, n)) for n, count in enumerate((200, 20, 2)))
    result = read("text", train.parent, validation_sources=[str(validation)], test_sources=[str(test)])
    assert list(map("".join, texts_by_split(result).values())) == [f.read_text() for f in (train, validation, test)]
    assert [source.split for source in result.manifest.sources] == ["train", "validation", "test"]


def test_a_split_that_names_no_file_takes_its_usual_share(read, save):
    file, extra = save("a.txt", "\n".join(names(200))), ["Ada", "Ben", "Cy"]
    usual = texts_by_split(read("text", file))
    result = read("text", file, validation_sources=[str(save("b.txt", "\n".join([*extra, usual["train"][0]])))])
    found = texts_by_split(result)
    assert (found["validation"], found["test"], result.manifest.dropped["duplicate"] > 0) == (
        extra,
        usual["test"],
        True,
    )


def test_a_held_out_table_has_the_columns_of_the_training_one(read, save):
    rows = [["name", "category"], *([name, "ab"[n % 2]] for n, name in enumerate(names()))]
    result = read(
        "text", save("a.csv", as_csv(rows[:-2])), test_sources=[str(save("b.csv", as_csv([rows[0], *rows[-2:]])))]
    )
    assert [result.texts, result.columns["label"]] == list(map(list, zip(*rows[1:], strict=True)))


def test_held_out_files_need_text_of_their_own(refused, save):
    file, copy, part = save("a.txt", "\n".join(names())), save("b.txt", "\n".join(names())), save("c.txt", names()[0])
    assert "named for two splits" in refused("text", file, test_sources=[str(copy)])
    assert "c.txt holds no text of its own for the test split" in refused("text", file, test_sources=[str(part)])


@pytest.mark.parametrize("make", [list, iter, pd.Series, pa.array, lambda texts: pa.table({"text": texts})])
def test_texts_in_memory_are_read_like_a_file(read, make):
    with as_source(make([*poems(), None])) as file:
        result = read("text", file)
    assert (result.texts, result.manifest.dropped, file.exists()) == (poems(), {"empty": 1}, False)


def test_a_data_frame_may_have_any_other_columns(read):
    frame = pd.DataFrame({"poem": poems(), "genre": ["ode", None] * 15, 0: [1, {2}] * 15, "on": pd.Timestamp(0)})
    with as_source(frame) as file:
        result = read("text", file)
    assert (result.texts, result.columns["label"]) == (poems(), ["ode", None] * 15)
