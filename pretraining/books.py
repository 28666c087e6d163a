"""The books as the base reads them: without stray spaces and Greek, and some with curly quotes."""

import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import regex

from olai.text.normalization import normalize

UNREAD_AUTHOR = "Lytton"  # the benchmarks fine-tune on him
_CURLY_EVERY = 3  # books
# Each rare letter would take a token from the vocabulary.
_FOREIGN_WORD = regex.compile(r" ?\S*[^\n -~£æçéèêï\s]\S*")
_STRAY_SPACES = regex.compile(r"[^\S\n]+$|(?<=\S[^\S\n])[^\S\n]+|\f", regex.MULTILINE)
_OPENING_QUOTE = regex.compile(r"""(?<=^|[\s(\[]["']?|--)["'](?=\S)""")


def books(archive: Path) -> Iterator[tuple[str, str]]:
    """Each one's file name and text."""
    with tarfile.open(archive) as packed:
        texts = {PurePosixPath(each.name).name: file.read() for each in packed if (file := packed.extractfile(each))}
    for number, name in enumerate(sorted(texts)):
        if not name.startswith(UNREAD_AUTHOR):
            text = _STRAY_SPACES.sub("", _FOREIGN_WORD.sub("", normalize(texts[name].decode())))
            yield name, text if number % _CURLY_EVERY else _curly(text)


def _curly(text: str) -> str:
    opened = _OPENING_QUOTE.sub(lambda quote: "“" if quote[0] == '"' else "‘", text)
    return opened.replace('"', "”").replace("'", "’").replace("--", "—")
