"""How a source is spelled: a path, a glob, a URL or a built-in. Cheap to import."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

COUPLETS = "open-tamil:kural"
JDK = "jdk:"  # may be followed by a folder within src.zip

_URL = re.compile(r"(?P<scheme>[a-z][a-z0-9+.-]+://)(?:[^/]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)", re.IGNORECASE)


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def absolute(source: str, folder: Path) -> str:
    """The source as it can be found from anywhere, if it was written in `folder`."""
    if not source or is_url(source) or source == COUPLETS or source.startswith(JDK):
        return source
    return os.path.normpath(folder.absolute() / os.path.expanduser(source))  # noqa: PTH111 (Path's raises on ~typo)


def shown(source: str) -> str:
    """The source as it may be printed or stored: a URL loses its user, password and query."""
    url = _URL.match(source)
    return "".join(url.groups()) if url else source


def file_name(source: str) -> str:
    url = _URL.match(source)
    return PurePosixPath(unquote(url["path"])).name or url["host"] if url else Path(source).name


def model_name(sources: Sequence[str]) -> str:
    """A valid model name after the first source: `~/books/Moby Dick.txt.gz` gives `moby-dick`."""
    source = sources[0]
    if source.startswith(JDK):
        return "jdk"
    if not is_url(source) and not Path(source).exists():
        source = re.sub(r"[^/\\]*[*?[].*", "", source)  # a glob is named for its folder
    stem = re.sub(r"(\.[a-z][a-z0-9]{0,6}){1,2}$", "", file_name(source).lower().removeprefix("open-tamil:"))
    name = re.sub(r"[^\w.]+", "-", stem).strip("-.")[:64]
    return name or "corpus"
