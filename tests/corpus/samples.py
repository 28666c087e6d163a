"""Made-up text, and files of it."""

import csv
import io
import json
import random
import zipfile

_TAMIL = [consonant + vowel for consonant in "கசடதபமயரலவ" for vowel in ("", "ா", "ி", "ு", "ெ")]
_LATIN = [consonant + vowel for consonant in "bdfklmnprst" for vowel in "aeiou"]


def words(rng, count, syllables=_LATIN):
    return " ".join("".join(rng.choices(syllables, k=rng.randint(2, 4))) for _ in range(count))


def tamil(rng, count):
    return words(rng, count, _TAMIL)


def couplets(count=30, seed=0):
    rng = random.Random(seed)
    return [f"{tamil(rng, 4)}\n{tamil(rng, 3)}." for _ in range(count)]


def poems(count=30, seed=0):
    rng = random.Random(seed)
    return [",\n".join(f"{words(rng, 5)} é" for _ in range(4)) + "." for _ in range(count)]


def names(count=40):
    rng = random.Random(0)
    return list(dict.fromkeys(words(rng, 1).title() for _ in range(count)))


def paragraphs(count=200, seed=0):
    rng = random.Random(seed)
    return ["\n".join(words(rng, 9) for _ in range(rng.randint(1, 7))) + ", né.\n\n" for _ in range(count)]


def prose(count=200, seed=0):
    return "".join(paragraphs(count, seed)).rstrip() + "\n"


def java_files(count=12):
    return {f"src/a/C{n}.java": f"package a.b;\n// note\nclass C{n} {{ }}\n" for n in range(count)}


def as_json(value):
    return json.dumps(value, ensure_ascii=False)


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


def as_zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()
