"""Java as a form: one whole method that parses."""

import textwrap
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, Self

from olai.forms import Budget, Description, Example, Lexicon, Part, WholeForm
from olai.forms.java.grammar import Stacks
from olai.forms.java.layout import INDENT, lay_out
from olai.forms.java.syntax import GRAMMAR, after_lexeme, completions
from olai.schemas.errors import BadRequest
from olai.text.java import KEYWORDS, lexemes, without_comments

if TYPE_CHECKING:
    from tree_sitter import Parser, Query

# Networks train on whole files, so they first read the end of a method, unseen: what follows is most often another.
# It is short because a mixture's cache repeats whatever it has read.
OPENING = f"{INDENT * 2}return result;\n{INDENT}}}\n"
# Past this share of its length, a token that brings the method no nearer its end costs more and more nats.
_UNHURRIED_SHARE = 0.25
_DELAY_COST = 40.0
_MIN_LEXEMES = 25  # a shorter method is seldom more than a getter


class MethodMask(NamedTuple):
    """The start of a method."""

    budget: Budget = Budget()
    stacks: Stacks = GRAMMAR.start
    lexeme: str = ""  # still growing, and not yet in the stacks
    tokens: int = 0
    cost: float = 0.0

    @property
    def done(self) -> bool:
        return () in self.stacks

    def after(self, piece: str) -> Self | None:
        if not (mask := self.through(piece)) or not (piece or self.done):
            return None
        # A keyword could grow into a name, but a token that is one was meant as one.
        if not self.budget.by_character and mask.lexeme in KEYWORDS and not after_lexeme(mask.stacks, mask.lexeme):
            return None
        delay_cost = _DELAY_COST * (self.tokens / self.budget.tokens - _UNHURRIED_SHARE)
        is_delaying = delay_cost > 0 and mask.distance() >= self.distance()
        return mask._replace(tokens=self.tokens + 1, cost=self.cost + delay_cost * is_delaying)

    def distance(self) -> float:
        """The fewest lexemes that would finish the method. One that is begun counts as a half."""
        if not self.lexeme:
            return GRAMMAR.distance(self.stacks)
        finished = (GRAMMAR.distance(after_lexeme(self.stacks, whole)) + 0.5 for whole in completions(self.lexeme))
        return min(GRAMMAR.distance(after_lexeme(self.stacks, self.lexeme)), *finished)

    def through(self, text: str) -> Self | None:
        stacks, lexeme = self.stacks, self.lexeme
        for character in text:
            if lexeme and not completions(lexeme + character):
                stacks, lexeme = after_lexeme(stacks, lexeme), ""
            if lexeme or character not in " \t\n":
                lexeme += character
            if not stacks:
                return None
        if lexeme == "}":
            stacks, lexeme = after_lexeme(stacks, lexeme), ""
        viable = any(after_lexeme(stacks, whole) for whole in completions(lexeme)) if lexeme else stacks
        return type(self)(self.budget, stacks, lexeme) if viable else None


class JavaForm:
    closing = f"\n{INDENT}}}"
    tolerance = 3.0  # code that was meant as something else goes on as nonsense
    approval = "It parses."
    lines_are_passages = False

    def __init__(self, lexicon: Lexicon) -> None:
        """The grammar is all that it needs."""

    def mask(self, prompt: str, budget: Budget, label: str | None = None) -> MethodMask:
        if mask := MethodMask(budget).through(without_comments(prompt)):
            return mask
        raise BadRequest(
            f"No Java method starts with this prompt. {self.check(prompt)} "
            "Give the start of a method, such as `public static int`, or use --raw to continue any text."
        )

    def check(self, text: str) -> str | None:
        return _first_fault(text)[1]

    def describe(self, text: str) -> Description:
        faulty, fault = _first_fault(text)
        lines = enumerate(text.rstrip().split("\n"), 1)
        parts = [Part(number, line, fault=fault if number == faulty else None) for number, line in lines]
        return Description(parts, [fault] if fault else [], {})

    def is_trivial(self, text: str) -> bool:
        return sum(1 for _ in lexemes(text)) < _MIN_LEXEMES

    def context(self, prompt: str) -> str:
        return OPENING + INDENT + without_comments(prompt).lstrip().replace("\n", f"\n{INDENT}")

    def lay_out(self, prompt: str, completion: str) -> str:
        return lay_out(prompt, completion)

    def trim(self, text: str) -> str:
        depth = 0
        for found in lexemes(text):
            depth += (found[0] in "({") - (found[0] in ")}")
            if depth <= 0 and found[0] in ";}":
                return text[: found.end()].replace(f"\n{INDENT}", "\n")
        return text

    def examples(self, document: str) -> list[str]:
        from tree_sitter import QueryCursor

        parser, query = _method_finder()
        source = document.encode(errors="replace")
        nodes = QueryCursor(query).captures(parser.parse(source).root_node).get("method", [])
        spans = sorted((node.start_byte, node.end_byte, node.start_point[1]) for node in nodes)
        return [textwrap.dedent(" " * column + source[start:end].decode()).lstrip() for start, end, column in spans]

    def passages(self, document: str) -> list[str]:
        return [without_comments(method) for method in self.examples(document)]

    @staticmethod
    def learn(documents: Iterable[Example], min_count: int) -> Lexicon:
        return {}


def _first_fault(text: str) -> tuple[int, str | None]:
    """Its line, and what it is."""
    stacks = GRAMMAR.start
    for found in lexemes(text + "\n"):
        if not (stacks := after_lexeme(stacks, found[0])):
            line = text.count("\n", 0, found.start()) + 1
            return line, f"Line {line}: `{found[0]:.40}` cannot stand there in a method."
    line = text.rstrip().count("\n") + 1
    return (0, None) if () in stacks else (line, f"Line {line}: the method is not finished.")


@cache
def _method_finder() -> tuple["Parser", "Query"]:
    """Only training and evaluation look for methods in files, so a bundle samples without tree-sitter."""
    import tree_sitter_java
    from tree_sitter import Language, Parser, Query

    language = Language(tree_sitter_java.language())
    return Parser(language), Query(language, "(method_declaration body: (block)) @method")


FORM: type[WholeForm] = JavaForm
