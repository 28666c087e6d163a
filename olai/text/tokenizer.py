"""Lossless tokenizers. A kind is only a way to cut text into chunks; one vocabulary then spells any chunk."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import regex
from numpy.typing import NDArray

Ids = NDArray[np.int32]

BOUNDARY = 0  # starts a document, and ends one
BYTE = 1  # to a network, every fallback byte is this one symbol; a scorer adds 8 bits to say which

_LETTER = r"[\p{L}\p{M}\p{N}_\u200c\u200d]"
_LAYOUT = r"\n[ \t]*"  # a line break with its indent
_JAVA_OPERATOR = r">>>=|<<=|>>=|>>>|\.\.\.|->|::|\+\+|--|&&|\|\||<<|>>|[-+*/%&|^!=<>]="
_JAVA_NUMBER = r"\d[\w.]*(?:(?<=[eEpP])[-+]\w+)?"

# A chunk takes the space before it, so that layout costs few tokens. Each pattern ends by matching anything.
CHUNKS = {
    "characters": regex.compile(r"(?s)."),
    "letters": regex.compile(r"(?s)."),
    "words": regex.compile(rf"(?s){_LAYOUT}| ?{_LETTER}+| ?[^\s]|."),
    "java": regex.compile(rf"(?s){_LAYOUT}| ?(?:{_JAVA_NUMBER}|(?:{_LETTER}|\$)+|{_JAVA_OPERATOR}|[^\s])|."),
    "bpe": regex.compile(rf"(?s){_LAYOUT}| ?{_LETTER}+| ?[^\s\p{{L}}\p{{M}}\p{{N}}_]+\p{{M}}*|."),
}
GRAPHEME = regex.compile(r"\X")  # a letter with its signs


class Tokenizer:
    """Text to tokens and back. A token is an index into `pieces`, or `-1 - b` for a fallback byte `b`."""

    def __init__(self, kind: str, pieces: Sequence[str]) -> None:
        self.kind = kind
        self.pieces = tuple(pieces)
        # The 27 letters have no symbol to spare, so there the space also stands for all that is not a letter.
        self.byte = BOUNDARY if kind == "letters" else BYTE
        self._ids = {piece: token for token, piece in enumerate(self.pieces) if piece}
        self._longest = max(map(len, self.pieces))
        self._spell = lru_cache(maxsize=1 << 17)(lambda chunk: tuple(self._spelling(chunk)))

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, text: str) -> Ids:
        return np.fromiter(chain.from_iterable(map(self._spell, CHUNKS[self.kind].findall(text))), np.int32)

    def decode(self, tokens: Ids) -> str:
        parts = (utf8(self.pieces[token]) if token >= 0 else bytes([-1 - token]) for token in tokens.tolist())
        return b"".join(parts).decode(errors="surrogatepass")

    def symbols(self, tokens: Ids) -> Ids:
        """Tokens as a network sees them."""
        return np.where(tokens < 0, np.int32(self.byte), tokens)

    def _spelling(self, chunk: str) -> Iterator[int]:
        """The longest known pieces from the left, cut only between graphemes."""
        graphemes = GRAPHEME.findall(chunk)
        start = 0
        while start < len(graphemes):
            for end in range(min(start + self._longest, len(graphemes)), start, -1):
                if (token := self._ids.get("".join(graphemes[start:end]))) is not None:
                    yield token
                    break
            else:
                yield from chain.from_iterable(map(self._character, graphemes[start]))
            start = end

    def _character(self, character: str) -> list[int]:
        return [self._ids[character]] if character in self._ids else [-1 - byte for byte in utf8(character)]


def utf8(text: str) -> bytes:
    """Encodes any `str`, even the lone surrogates that an undecodable command line turns into."""
    return text.encode(errors="surrogatepass")
