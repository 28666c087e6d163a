"""Laying out a method: a statement to a line, indented by its depth. Other line breaks stay where they were."""

from collections.abc import Iterator
from dataclasses import dataclass

import regex

from olai.text.java import lexemes

INDENT = "    "

_BEFORE_LIST = ("]", "=", "(", ",")  # a brace after one of these opens an array's values, not a block
_AFTER_BLOCK = {"else": " ", "catch": " ", "finally": " ", ")": "", ",": "", ";": "", ".": ""}
_SPACED = ("=", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "&&", "||", "->")
_SPACE_AFTER = (*_SPACED, ",", "if", "for", "while", "switch", "catch", "return", "throw")


@dataclass
class _Scope:
    """An open bracket, or the outside of all."""

    block: bool
    margin: str  # of a block's statements; in other brackets, of the statement that holds them
    first: str = ""  # lexeme of the block's current statement
    in_case: bool = False

    @property
    def indent(self) -> str:
        return self.margin + INDENT * (self.in_case and self.first not in ("case", "default"))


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
    scopes, before, end, fresh = [_Scope(True, margin)], "", 0, True  # fresh: a statement may start here
    for found in lexemes(text):
        lexeme, written, scope = found[0], text[end : found.start()], scopes[-1]
        opens_block = lexeme == "{" and before not in _BEFORE_LIST and (scope.block or before != "{")
        closes_block = lexeme == "}" and scope.block
        if closes_block:
            gap = "\n" + scope.margin.removesuffix(INDENT)
        elif fresh and before == "}" and (lexeme in _AFTER_BLOCK or (lexeme, scope.first) == ("while", "do")):
            gap = _AFTER_BLOCK.get(lexeme, " ")
        elif opens_block and (not fresh or before == ":"):
            gap = " "
        elif fresh or (scope.block and scope.first == "@" and "\n" in written):
            scope.first, scope.in_case = lexeme, scope.in_case or lexeme == "case"
            gap = "\n" * min(max(written.count("\n"), 1), 2) + scope.indent if before else margin
        elif "\n" in written:
            gap = "\n" + scope.indent + INDENT * 2 * (lexeme != "}")
        else:
            gap = _space(before, lexeme, written)
        yield found, gap
        if lexeme in ("(", "[", "{"):
            scopes.append(_Scope(opens_block, scope.indent + INDENT * opens_block))
        elif lexeme in (")", "]", "}") and len(scopes) > 1:
            scopes.pop()
        ends = lexeme == ";" or (lexeme == ":" and scope.first in ("case", "default"))
        before, end, fresh = lexeme, found.end(), opens_block or closes_block or (ends and scope.block)


def _space(before: str, lexeme: str, written: str) -> str:
    """Within a line. Where the usual style depends on the meaning, as it does for `<`, what was written stays."""
    if lexeme in (",", ";", ")", "]") or before in ("(", "[", "@"):
        return " " * bool(written and before == ";")
    return " " * bool(written or lexeme in _SPACED or before in _SPACE_AFTER)
