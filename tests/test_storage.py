import os

import pytest

from olai.storage import publishing


def test_what_is_published_was_on_the_disk_before_it_got_its_name(tmp_path, monkeypatch):
    target, synced = tmp_path / "bundle", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, target.exists())))
    with publishing(target) as draft:
        draft.mkdir()
        (draft / "weights").write_text("1")
    inodes = [path.stat().st_ino for path in (target / "weights", target, tmp_path)]
    assert synced == list(zip(inodes, (False, False, True), strict=True))
    assert list(tmp_path.iterdir()) == [target]


def test_a_writer_that_fails_or_makes_nothing_leaves_the_old_file(tmp_path):
    (target := tmp_path / "checkpoint").write_text("old")
    with pytest.raises(ZeroDivisionError), publishing(target) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    with publishing(target):
        pass
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")


def test_of_two_writers_of_a_folder_the_first_one_stands(tmp_path):
    with pytest.raises(OSError), publishing(tmp_path / "a") as slow, publishing(tmp_path / "a") as quick:
        for draft in (slow, quick):
            draft.mkdir()
            (draft / ("slow" if draft is slow else "quick")).touch()
    assert [file.name for file in tmp_path.rglob("*")] == ["a", "quick"]
