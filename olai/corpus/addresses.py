"""How a source that is not a path is spelled."""

from pathlib import PurePosixPath
from urllib.parse import unquote

from olai.schemas.corpus import URL

COUPLETS = "open-tamil:kural"
JDK = "jdk:"  # may be followed by a folder within src.zip


def file_name(url: str) -> str:
    parts = URL.match(url)
    return (PurePosixPath(unquote(parts["path"])).name or parts["host"]) if parts else url
