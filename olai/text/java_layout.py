"""Laying out a method: a statement to a line, indented by its depth. Other line breaks stay where they were."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from olai.text.java_syntax import LEXEME

INDENT = "    "

_SCANNER = regex.compile(rf"(?P<comment>//[^\n]*(?=\n)|/\*(?s:.*?)\*/)|{LEXEME.pattern}|[^\ \t\n\f]", regex.VERBOSE)
_BEFORE_LIST = ("]", "=", "(", ",")  # a brace after one of these opens an array's values, not a block
_AFTER_BLOCK = {"else": " ", "catch": " ", "finally": " ", ")": "", ",": "", ";": "", ".": ""}
_SPACED = ("=", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "&&", "||", "->")
_SPACE_AFTER = (*_SPACED, ",", "if", "for", "while", "switch", "catch", "return", "throw")


@dataclass
class _Nest:
    """An open bracket, or the outside of all."""

    block: bool
    margin: str  # of a block's statements; in other brackets, of the statement that holds them
    first: str = ""  # lexeme of the block's current statement
    in_case: bool = False

    @property
    def indent(self) -> str:
        return self.margin + INDENT * (self.in_case and self.first not in ("case", "default"))


def lexemes(text: str) -> Iterator[regex.Match[str]]:
    """All but comments and white space. A character that starts no lexeme comes by itself."""
    return (found for found in _SCANNER.finditer(text) if not found["comment"])


def without_comments(text: str) -> str:
    return str(_SCANNER.sub(lambda found: " " if found["comment"] else found[0], text))


def lay_out(prompt: str, completion: str) -> str:
    """The completion with new white space. The prompt is the user's, and stays as it is."""
    text, laid, end = prompt + completion, [], 0
    for found, gap in _gaps(text, margin=regex.match(r"(?:\s*\n)?([ \t]*)", prompt)[1]):
        if found.start() >= len(prompt):
            typed = regex.search(r"(?r)\s*\Z", prompt)[0] if end < len(prompt) else ""
            unmet = gap.removeprefix(typed) if gap.startswith(typed) or ("\n" in gap and "\n" not in typed) else ""
            laid.append(unmet)
        laid.append(text[max(found.start(), len(prompt)) : found.end()])
        end = found.end()
    return "".join(laid)


def _gaps(text: str, margin: str) -> Iterator[tuple[regex.Match[str], str]]:
    """Each lexeme, and the white space that should come before it."""
    nests, before, end, fresh = [_Nest(True, margin)], "", 0, True  # fresh: a statement may start here
    for found in lexemes(text):
        lexeme, written, nest = found[0], text[end : found.start()], nests[-1]
        opens_block = lexeme == "{" and before not in _BEFORE_LIST and (nest.block or before != "{")
        closes_block = lexeme == "}" and nest.block
        if closes_block:
            gap = "\n" + nest.margin.removesuffix(INDENT)
        elif fresh and before == "}" and (lexeme in _AFTER_BLOCK or (lexeme, nest.first) == ("while", "do")):
            gap = _AFTER_BLOCK.get(lexeme, " ")
        elif opens_block and (not fresh or before == ":"):
            gap = " "
        elif fresh or (nest.block and nest.first == "@" and "\n" in written):
            nest.first, nest.in_case = lexeme, nest.in_case or lexeme == "case"
            gap = "\n" * min(max(written.count("\n"), 1), 2) + nest.indent if before else margin
        elif "\n" in written:
            gap = "\n" + nest.indent + INDENT * 2 * (lexeme != "}")
        else:
            gap = _space(before, lexeme, written)
        yield found, gap
        if lexeme in ("(", "[", "{"):
            nests.append(_Nest(opens_block, nest.indent + INDENT * opens_block))
        elif lexeme in (")", "]", "}") and len(nests) > 1:
            nests.pop()
        ends = lexeme == ";" or (lexeme == ":" and nest.first in ("case", "default"))
        before, end, fresh = lexeme, found.end(), opens_block or closes_block or (ends and nest.block)


def _space(before: str, lexeme: str, written: str) -> str:
    """Within a line. Where the usual style depends on the meaning, as it does for `<`, what was written stays."""
    if lexeme in (",", ";", ")", "]") or before in ("(", "[", "@"):
        return " " * bool(written and before == ";")
    return " " * bool(written or lexeme in _SPACED or before in _SPACE_AFTER)
