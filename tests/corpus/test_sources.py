import gzip
import io
import os
import tarfile

import pytest

from olai.corpus import limits
from tests.corpus.samples import as_zip, prose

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
