"""One spelling for a poem's line breaks."""

import html
import re
import textwrap
import unicodedata

_BREAK_TAG = re.compile(r"</?br\s*/?>[ \t]*\n?[ \t]*", re.IGNORECASE)
_TAG = re.compile(r"</?(?:p|span|div|i|b|em|strong)\b[^<>]*>", re.IGNORECASE)
_DOLLAR = re.compile(r"\$(?!\s?\d)")
_LONGEST_LINE = 200  # a mark between longer stretches is part of prose


def normal(text: str) -> str:
    """As decoding leaves a file. JSON escapes and Parquet strings have not been through that."""
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", ""))


def tidy(text: str) -> str:
    """The poem with newlines for its breaks. Stanza gaps and indentation stay."""
    if "<" in text and _BREAK_TAG.search(text):
        text = html.unescape(_TAG.sub("", _BREAK_TAG.sub("\n", text)))
    text = normal(text).replace("\xa0", " ")
    if "\n" not in text.strip():
        return "\n".join(line.strip() for line in _marked_lines(text.strip())).strip()
    lines = "\n".join(line.rstrip() for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", textwrap.dedent(lines)).strip()


def flush_left(poem: str) -> str:
    """Without indentation, gaps or doubled spaces, which mean nothing in a couplet."""
    return "\n".join(" ".join(line.split()) for line in poem.split("\n") if line)


def _marked_lines(text: str) -> list[str]:
    if "\t" in text:
        # Where single tabs stand between words, only a run of them is a break.
        tabs = r"\t+" if " " in text.replace(" \t", "").replace("\t ", "") and "\t\t" not in text else r"\t{2,}"
        lines = [line.replace("\t", " ") for line in re.split(tabs, text)]
    else:
        lines = text.split("\\n") if "\\n" in text else _DOLLAR.split(text)
    return lines if max(map(len, lines)) <= _LONGEST_LINE else [text]
