"""The lexical grammar of Java, for the reader, the tokenizer and the form alike."""

import re
from collections.abc import Iterator

import regex

# The lexical grammar (JLS 3.7 and 3.10) of every token that can hold a slash or a quote. Each alternative
# starts with a literal, which lets the engine skip the code in between, and none backtracks.
COMMENT_OR_LITERAL = re.compile(
    r"""(
      //[^\n]*+
    | /\*[^*]*+(?:\*(?!/)[^*]*+)*+(?:\*/)?
    | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")?
    | "(?:[^"\\\n]++|\\u+005[cC](?:\\u+[0-9a-fA-F]{4}|.)|\\.)*+"?
    | '(?:[^'\\\n]++|\\u+005[cC](?:\\u+[0-9a-fA-F]{4}|.)|\\.)*+'?
    )""",
    re.VERBOSE | re.DOTALL,
)

KEYWORDS = frozenset(
    regex.findall(
        r"\S+",
        """_ abstract assert boolean break byte case catch char class const continue default do double else enum
        extends final finally float for goto if implements import instanceof int interface long native new package
        private protected public return short static strictfp super switch synchronized this throw throws transient try
        void volatile while yield""",
    )
)
OPERATORS = regex.findall(
    r"\S+",
    """>>>= <<= >>= >>> ... -> :: ++ -- && || << >> += -= *= /= %= &= |= ^= != == <= >=
    ( ) { } [ ] ; , . @ = > < ! ~ ? : + - * / & | ^ %""",
)
_DIGITS = r"[0-9](?:[0-9_]*[0-9])?"
_HEX = r"[0-9a-fA-F](?:[0-9a-fA-F_]*[0-9a-fA-F])?"
_EXPONENT = r"[-+]?[0-9]{1,4}"
_ESCAPE = r"""\\(?:[btnfrs"'\\]|[0-3][0-7]{2}|[0-7]{1,2}|u+[0-9a-fA-F]{4})"""
LEXEME = regex.compile(
    rf"""(?P<name>[\p{{L}}_$][\p{{L}}\p{{M}}\p{{Nd}}_$]*)
    |(?P<string>"(?>[^"\\\n\r]|{_ESCAPE})*")
    |(?P<literal>'(?:[^'\\\n\r\U00010000-\U0010ffff]|{_ESCAPE})'
        |0[xX](?:{_HEX}\.?|(?:{_HEX})?\.{_HEX})[pP]{_EXPONENT}[fFdD]?
        |(?:{_DIGITS}\.(?:{_DIGITS})?|\.{_DIGITS})(?:[eE]{_EXPONENT})?[fFdD]?
        |{_DIGITS}(?:[eE]{_EXPONENT}[fFdD]?|[fFdD]))
    |(?P<integer>(?:0[xX]{_HEX}|0[bB][01](?:[01_]*[01])?|0(?:[0-7_]*[0-7])?|[1-9](?:[0-9_]*[0-9])?)[lL]?)
    |{"|".join(map(regex.escape, OPERATORS))}""",
    regex.VERBOSE,
)

_LEXEME_OR_STRAY = regex.compile(rf"{LEXEME.pattern}|[^\ \t\n\f]", regex.VERBOSE)


def is_unclosed(token: str) -> bool:
    """Whether a match of `COMMENT_OR_LITERAL` lacks its closing delimiter."""
    if token[0] == "/":
        return token[1] == "*" and not token.endswith("*/", 2)
    quote = '"""' if token.startswith('"""') else token[0]
    return not token.endswith(quote, len(quote))


def without_comments(code: str, keep_positions: bool = False) -> str:
    """A space for each comment, or for each of its characters. One that the code ends inside stays."""

    def blank(found: re.Match[str]) -> str:
        token = found[0]
        if token[0] != "/" or is_unclosed(token) or (token[1] == "/" and found.end() == len(code)):
            return token
        return " " * (len(token) if keep_positions else 1)

    return COMMENT_OR_LITERAL.sub(blank, code) if "/" in code else code


def lexemes(code: str) -> Iterator[regex.Match[str]]:
    """All but comments and white space. A character that starts no lexeme comes by itself."""
    found: Iterator[regex.Match[str]] = _LEXEME_OR_STRAY.finditer(without_comments(code, keep_positions=True))
    return found
