"""Recognising the starts of a context-free language, one terminal at a time.

A state is the set of all stacks that a top-down parser could have. Unlike a parser that recovers from errors, it says
at once when no continuation can be valid, which is what a mask needs.
"""

import math
from functools import cached_property, lru_cache

Stack = tuple[str, ...]  # what is still to come, next first
Stacks = frozenset[Stack]

# Text that nests deeper, or can be read in more ways, is refused, so that the work per terminal is bounded.
_DEEPEST = 200
_MAX_STACKS = 64


class Grammar:
    """Rules are lines such as `Call: name ( List? ) | new Call`, with no left recursion; an indented line goes on.

    A rule's name starts with a capital, and may take `?` or `*`. All else is a terminal, with `'|'` for a bar.
    """

    def __init__(self, rules: str) -> None:
        self._rules: dict[str, list[Stack]] = {}
        for rule in rules.strip().replace("\n ", " ").splitlines():
            name, _, body = rule.partition(": ")
            self._rules[name] = [tuple(word.strip("'") for word in way.split()) for way in body.split(" | ")]
            self._rules[f"{name}?"] = [(), (name,)]
            self._rules[f"{name}*"] = [(), (name, f"{name}*")]
        self.start: Stacks = frozenset({(next(iter(self._rules)),)})
        self.after = lru_cache(maxsize=1 << 14)(self._after)
        self.distance = lru_cache(maxsize=1 << 14)(self._distance)
        self._expansions = lru_cache(maxsize=None)(self._expand)

    def _distance(self, stacks: Stacks) -> float:
        """The fewest terminals that would make the text whole."""
        return min((sum(self._shortest.get(symbol, 1) for symbol in stack) for stack in stacks), default=math.inf)

    @cached_property
    def _shortest(self) -> dict[str, float]:
        lengths: dict[str, float] = {}
        shorter = dict.fromkeys(self._rules, math.inf)
        while shorter != lengths:
            lengths = shorter
            shorter = {
                name: min(sum(lengths.get(symbol, 1) for symbol in way) for way in ways)
                for name, ways in self._rules.items()
            }
        return lengths

    def _after(self, stacks: Stacks, terminal: str) -> Stacks:
        """Empty if the terminal cannot come next. Holds the empty stack if the text is whole."""
        found = {rest for stack in stacks for rest in self._consume(stack, terminal)[0] if len(rest) <= _DEEPEST}
        return frozenset(found if len(found) <= _MAX_STACKS else ())

    def _consume(self, stack: Stack, terminal: str) -> tuple[list[Stack], bool]:
        """What can be left of a stack after the terminal, and whether the whole stack can stand for nothing."""
        left: list[Stack] = []
        for at, symbol in enumerate(stack, 1):
            rests, optional = self._expansions(symbol, terminal)
            left += [rest + stack[at:] for rest in rests]
            if not optional:
                return left, False
        return left, True

    def _expand(self, symbol: str, terminal: str) -> tuple[list[Stack], bool]:
        if symbol not in self._rules:
            return [()] if symbol == terminal else [], False
        ways = [self._consume(way, terminal) for way in self._rules[symbol]]
        return [rest for rests, _ in ways for rest in rests], any(optional for _, optional in ways)
