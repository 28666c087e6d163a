import json
import subprocess
import sys

import pytest

LINES = ["அன்பு மலரும் அகத்தினில் என்றுமே", "இன்பம் வளரும் இனிது."]


def scan(*arguments, stdin=b""):
    done = subprocess.run([sys.executable, "-m", "olai", "scan", *arguments], input=stdin, capture_output=True)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_a_couplet_scans_the_same_however_it_is_given(tmp_path):
    (file := tmp_path / "couplet.txt").write_text("\r\n".join(LINES), "utf-16")
    status, shown, _ = scan(*LINES)
    assert status == 0 and "கருவிளம்" in shown and "etukai: yes" in shown and shown.endswith("It scans.\n")
    assert scan(str(file))[1] == scan("-", stdin="\n".join(LINES).encode())[1] == shown


def test_json_gives_the_verdict_and_the_fault():
    found = json.loads(scan("int f() { a; }", "--form", "java", "--json")[1])
    assert (found["valid"], found["faults"]) == (False, ["Line 1: `;` cannot stand there in a method."])


@pytest.mark.parametrize(
    ("stdin", "cause"),
    [(b"", "empty"), (b"a " * 60_000, "over 100,000"), (b"<!DOCTYPE html><p>a", "not plain text")],
    ids=["empty", "long", "markup"],
)
def test_what_cannot_be_scanned_is_one_message(stdin, cause):
    status, _, message = scan("-", stdin=stdin)
    assert status == 2 and cause in message and len(message.splitlines()) == 1
