"""The one form that text takes, whether it comes from a corpus, a command line, Python or HTTP."""

import re
import unicodedata

import regex

# Where a script has no spaces, each character counts as a word.
WORD = regex.compile(r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+|\S", regex.VERSION1)
SPACED_LETTER = r"[\p{L}\p{M}\u200c\u200d--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"  # for `regex.VERSION1`
# Up to 24 letters and digits of a word: those that end at `endpos`, and those that start at `pos`.
WORD_START, WORD_REST = (regex.compile(rf"(?V1{way})[{SPACED_LETTER}\p{{N}}]{{0,24}}") for way in ("r", ""))

_HALF_PAIRS = re.compile("[\ud800-\udc7f\udd00-\udfff]")  # the other surrogates are bytes of a command line
_NOT_ASCII_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())
_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


def normalize(text: str) -> str:
    """Whole characters in NFC, with `\\n` line ends, and without byte-order marks or NULs."""
    try:
        text.isascii() or text.encode()
    except UnicodeEncodeError:
        text = _HALF_PAIRS.sub("\ufffd", text).encode(errors="surrogateescape").decode(errors="replace")
    text = without_fillers(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def without_fillers(text: str) -> str:
    """Files joined with `cat` have byte-order marks inside, and fixed-width exports leave NULs."""
    return text.replace("\ufeff", "").replace("\0", "") if "\0" in text or "\ufeff" in text else text


def fold(text: str, compatibility: bool = False) -> str:
    """Only the letters and digits, without case, so that editions of a text are equal. With none, the text itself.

    `compatibility` also folds forms such as `ﬁ` and `²`. Stored splits and fingerprints are hashes of the result, so it
    must never change.
    """
    if text.isascii():
        return text.encode().translate(None, _NOT_ASCII_LETTERS).decode().lower() or text
    letters = unicodedata.normalize("NFKC", text) if compatibility else text
    return str(_NOT_LETTERS.sub("", letters.casefold()) or text)
