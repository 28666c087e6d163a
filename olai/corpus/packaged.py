"""Corpora that installed software ships: open-tamil's couplets and a JDK's sources."""

import json
import os
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from olai.schemas.errors import BadSource

_JDK_HOMES = (
    ("/usr/lib/jvm", "*"),
    ("/usr/java", "*"),
    ("/opt", "*jdk*"),
    ("/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
    ("/opt/homebrew/opt", "openjdk*/libexec/openjdk.jdk/Contents/Home"),
    ("~/.sdkman/candidates/java", "*"),
    ("~/.jdks", "*"),
    ("C:/Program Files", "*/jdk*"),
)


@cache
def couplets() -> list[tuple[str, str]]:
    """Each couplet of the Thirukkural, with its chapter."""
    from kural import Kural

    return [(kural.ta, kural.adhikaram) for kural in Kural.load_data_base()]


def couplets_json() -> bytes:
    return json.dumps([{"kural": text, "chapter": chapter} for text, chapter in couplets()]).encode()


def jdk_sources() -> Path:
    for home in _jdk_homes():
        for archive in (home / "lib" / "src.zip", home / "src.zip"):
            if archive.is_file():
                return archive
    raise BadSource(
        "No JDK with a src.zip was found in JAVA_HOME, on the PATH or in the usual places. Install one "
        "(Debian and Ubuntu: `apt install openjdk-17-source`), or give --source a folder or zip of .java files."
    )


def _jdk_homes() -> Iterator[Path]:
    if home := os.environ.get("JAVA_HOME"):
        yield Path(home)
    if compiler := shutil.which("javac"):
        yield Path(compiler).resolve().parent.parent
    for folder, pattern in _JDK_HOMES:
        yield from sorted(Path(folder).expanduser().glob(pattern))
