"""Make the fixture of a whole home with the installed olai, by documented commands only.

python tests/formats/make_home.py /srv/example tests/formats/1/home.tar.xz

The first folder must be new. Its path ends up in the stores, so make one up.
"""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

WORDS = {
    "wood": ["ash", "birch", "cedar", "elm", "fern", "ivy", "larch", "moss", "oak", "pine", "cèpe"],
    "shore": ["dune", "kelp", "reef", "tide", "gull", "foam", "cove", "shell", "wrack", "brine", "flèche"],
}
TAMIL = ["மலர்", "கடல்", "வானம்", "நிலவு", "பாடல்", "மழை", "காற்று", "அருவி", "தென்றல்"]
TRAINING = "[training]\nsteps = 60\nbatch_size = 8\nunroll = 16\nvalidations = 2\n"
PLACES = f"""name = "places"
corpus = {{ kind = "poems", sources = ["places.csv"], text = "verse", label = "place" }}
sampling = {{ length = 40, temperatures = [1.0] }}
gate = {{ limits = {{ parameters = {{ max = 1900 }} }} }}
{TRAINING}
[variants]
tuned = {{ network = {{ units = 8 }} }}
mixed = {{ mix = {{ of = "tuned", cache = true }} }}
labelled = {{ network = {{ units = 8, layers = 2, structure = "one-to-many" }} }}
"""
COUPLETS = f"""name = "couplets"
corpus = {{ kind = "poems", sources = ["couplets.json"] }}
sampling = {{ length = 120, temperatures = [1.0], form = "kural" }}
gate = {{ promotion = "manual" }}
{TRAINING}
[variants]
tuned = {{ network = {{ units = 4 }} }}
"""
TEXTS = {"places": "oak cèpe tide fern", "couplets": "மலர் கடல்"}


def olai(*arguments):
    command = [sys.executable, "-m", "olai", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def add_places(count, seed):
    chance = random.Random(seed)
    with Path("places.csv").open("a", encoding="utf-8") as file:
        for place in chance.choices(list(WORDS), k=count):
            print(f"{' '.join(chance.choices(WORDS[place], k=4))},{place}", file=file)


def fill():
    chance = random.Random(0)
    couplets = ["\n".join(" ".join(chance.choices(TAMIL, k=feet)) for feet in (4, 3)) for _ in range(20)]
    files = {"places.toml": PLACES, "couplets.toml": COUPLETS, "places.csv": "verse,place\n"}
    for name, text in (files | {"couplets.json": json.dumps(couplets, ensure_ascii=False)}).items():
        Path(name).write_text(text, "utf-8")
    add_places(50, seed=0)
    olai("run", "places.toml", "--variant", "tuned")
    add_places(20, seed=1)
    olai("run", "places.toml")
    olai("promote", "places/3", "--force")
    olai("rollback", "places")
    olai("run", "couplets.toml")
    olai("schedule", "add", "places.toml", "--cron", "0 3 1 1 *", "--timezone", "Asia/Kolkata")
    olai("export", "places", "export")


def outputs(model, text):
    Path("scored.txt").write_text(text, "utf-8")
    samples = olai("generate", model, "-n", "2", "--seed", "1")["samples"]
    return {"text": text, "bits": olai("score", model, "scored.txt")["bits"], "samples": [s["text"] for s in samples]}


def record():
    """What the release itself says of the home."""
    models = {name: olai("models", name) for name in TEXTS}
    versions = [(name, f"{name}/{each['version']}") for name in TEXTS for each in models[name]["versions"]]
    found = {version: outputs(version, TEXTS[name]) for name, version in versions}
    Path("expected.json").write_text(json.dumps({"models": models, "outputs": found}, ensure_ascii=False), "utf-8")
    Path("scored.txt").unlink()


def pack(archive):
    """Without what only running processes need, and Prefect's events, which it deletes after a week."""
    for folder in ("logs", "locks", "prefect/ui"):
        shutil.rmtree(Path("home", folder), ignore_errors=True)
    with closing(sqlite3.connect("home/prefect/prefect.db")) as connection:
        connection.executescript("DELETE FROM events; DELETE FROM event_resources")
    for database in Path("home").glob("*/*.db"):
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("VACUUM")
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for file in sorted(Path().rglob("*"), key=lambda file: (file.suffix, file.name)):
            if file.is_file() and "__pycache__" not in file.parts:
                tar.add(file, filter=lambda info: info.replace(uid=0, gid=0, uname="", gname="", deep=False))


if __name__ == "__main__":
    folder, archive = (Path(argument).absolute() for argument in sys.argv[1:])
    folder.mkdir()
    os.chdir(folder)
    os.environ["OLAI_HOME"] = str(folder / "home")
    fill()
    record()
    pack(archive)
