"""Peak memory of `olai run` on a whole JDK, with no part of it left out."""

import json

from benchmarks.bench import print_table, scratch
from benchmarks.commands import olai

SETTINGS = ("training.characters=", "training.seconds=60")


def main() -> None:
    with scratch() as home:
        settings = [part for setting in SETTINGS for part in ("--set", setting)]
        measured = olai(home, "run", "java", "--variant", "tuned", "--variant", "mixed", *settings, "--json")
        manifest = json.loads(next(home.glob("datasets/*/_manifest.json")).read_bytes())
    characters = sum(split["characters"] for split in manifest["splits"].values())
    row = f"{characters:,}", f"{measured.seconds:.0f}", f"{measured.megabytes:,.0f}"
    print_table(("characters", "seconds", "peak MB of the process that trains"), [row])


if __name__ == "__main__":
    main()
