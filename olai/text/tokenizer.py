"""Lossless tokenizers, and learning their vocabularies. A kind cuts text into chunks, which pieces then spell."""

import string
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, takewhile

import numpy as np
import regex
from numpy.typing import NDArray

from olai.text.java import OPERATORS

Ids = NDArray[np.int32]

BOUNDARY = 0  # starts a document, and ends one
BYTE = 1  # to a network, every fallback byte is this one symbol; a scorer adds 8 bits to say which

_LETTER = r"[\p{L}\p{M}\p{N}_\u200c\u200d]"
_LAYOUT = r"\n[ \t]*"  # a line break with its indent
_JAVA_OPERATOR = "|".join(regex.escape(operator) for operator in OPERATORS if len(operator) > 1)
_JAVA_NUMBER = r"\d[\w.]*(?:(?<=[eEpP])[-+]\w+)?"  # looser than the language, and stored vocabularies depend on it

# A chunk takes the space before it, so that layout costs few tokens. Each pattern ends by matching anything.
CHUNKS = {
    "words": regex.compile(rf"(?s){_LAYOUT}| ?{_LETTER}+| ?[^\s]|."),
    "java": regex.compile(rf"(?s){_LAYOUT}| ?(?:{_JAVA_NUMBER}|(?:{_LETTER}|\$)+|{_JAVA_OPERATOR}|[^\s])|."),
    "bpe": regex.compile(rf"(?s){_LAYOUT}| ?{_LETTER}+| ?[^\s\p{{L}}\p{{M}}\p{{N}}_]+\p{{M}}*|."),
}
BY_LETTER = ("letters", "characters")  # the kinds whose tokens are single characters
GRAPHEME = regex.compile(r"\X")  # a letter with its signs

DEFAULT_SIZE = 4000
_RESERVED = ("", "")  # BOUNDARY and BYTE
_MAX_PIECE = 40
_STAND_INS = 0x20000  # where the code points that stand for graphemes start


class Tokenizer:
    """Text to tokens and back. A token is an index into `pieces`, or `-1 - b` for a fallback byte `b`."""

    def __init__(self, kind: str, pieces: Sequence[str]) -> None:
        self.kind = kind
        self.pieces = tuple(pieces)
        # The 27 letters have no symbol to spare, so there the space also stands for all that is not a letter.
        self.byte = BOUNDARY if kind == "letters" else BYTE
        self._ids = {piece: token for token, piece in enumerate(self.pieces) if piece}
        self.longest = max(map(len, self.pieces))
        self._spell = lru_cache(maxsize=1 << 17)(lambda chunk: tuple(self._spelling(chunk)))

    def __len__(self) -> int:
        return len(self.pieces)

    def encode(self, text: str) -> Ids:
        return np.fromiter(chain.from_iterable(map(self._spell, _chunks(self.kind, text))), np.int32)

    def decode(self, tokens: Ids) -> str:
        parts = (utf8(self.pieces[token]) if token >= 0 else bytes([-1 - token]) for token in tokens.tolist())
        return b"".join(parts).decode(errors="surrogatepass")

    def symbols(self, tokens: Ids) -> Ids:
        """Tokens as a network sees them."""
        return np.where(tokens < 0, np.int32(self.byte), tokens)

    def extensions(self, text: str) -> list[int]:
        """The tokens that start with the text and go on past it."""
        later = self._sorted_pieces[bisect_right(self._sorted_pieces, text) :]
        return [self._ids[piece] for piece in takewhile(lambda piece: piece.startswith(text), later)]

    def byte_sizes(self, tokens: Ids) -> NDArray[np.intp]:
        return np.where(tokens < 0, 1, self._piece_bytes[np.maximum(tokens, 0)])

    def character_sizes(self, tokens: Ids) -> NDArray[np.intp]:
        """Of a character's fallback bytes, the first counts for it."""
        return np.where(tokens < 0, (-1 - tokens) & 0xC0 != 0x80, self._piece_characters[np.maximum(tokens, 0)])

    @cached_property
    def _piece_characters(self) -> NDArray[np.intp]:
        return np.array([*map(len, self.pieces)], np.intp)

    @cached_property
    def _sorted_pieces(self) -> list[str]:
        return sorted(self._ids)

    @cached_property
    def _piece_bytes(self) -> NDArray[np.intp]:
        return np.array([len(utf8(piece)) for piece in self.pieces], np.intp)

    def _spelling(self, chunk: str) -> Iterator[int]:
        """The longest known pieces from the left, cut only between graphemes."""
        graphemes = _graphemes(chunk)
        start = 0
        while start < len(graphemes):
            for end in range(min(start + self.longest, len(graphemes)), start, -1):
                if (token := self._ids.get("".join(graphemes[start:end]))) is not None:
                    yield token
                    break
            else:
                yield from chain.from_iterable(map(self._character, graphemes[start]))
            start = end

    def _character(self, character: str) -> list[int]:
        return [self._ids[character]] if character in self._ids else [-1 - byte for byte in utf8(character)]


def _chunks(kind: str, text: str) -> Iterable[str]:
    return text if kind in BY_LETTER else CHUNKS[kind].findall(text)


def _graphemes(chunk: str) -> Sequence[str]:
    return chunk if chunk.isascii() and "\r\n" not in chunk else GRAPHEME.findall(chunk)


def utf8(text: str) -> bytes:
    """Encodes any `str`, even the lone surrogates that an undecodable command line turns into."""
    return text.encode(errors="surrogatepass")


def learn_tokenizer(
    texts: Iterable[str], kind: str, size: int = DEFAULT_SIZE, parent: Tokenizer | None = None, merges: bool = True
) -> Tokenizer:
    """A parent's tokens keep their ids. New ones follow, up to twice the size; without `merges`, only graphemes."""
    if kind == "letters":
        return Tokenizer("letters", " " + string.ascii_lowercase)
    chunks: Counter[str] = Counter()
    for text in texts:
        chunks.update(_chunks(kind, text))
    free = size - len(_RESERVED)
    pieces = _merges(chunks, free) if kind == "bpe" else _commonest(chunks, free)
    if parent is None:
        return Tokenizer(kind, [*_RESERVED, *pieces])
    known = set(parent.pieces)
    new = [piece for piece in pieces if piece not in known and (merges or GRAPHEME.fullmatch(piece))]
    return Tokenizer(kind, [*parent.pieces, *new[: max(2 * size - len(parent), 0)]])


def _commonest(chunks: Counter[str], size: int) -> list[str]:
    """Characters first, since they spell the rest. A quarter of those seen once are left to teach the fallback."""
    characters: Counter[str] = Counter()
    for chunk, count in chunks.items():
        for character in chunk:
            characters[character] += count
    alphabet = [character for character, count in characters.most_common() if count > 1 or ord(character) % 4]
    repeated = [chunk for chunk, count in chunks.most_common() if count > 1 and len(chunk) <= _MAX_PIECE]
    return list(dict.fromkeys(alphabet + repeated))[:size]


def _merges(chunks: Counter[str], size: int) -> list[str]:
    """BPE over graphemes. The library merges code points, so each grapheme is lent one and stays whole."""
    import tokenizers  # only to learn: encoding never needs it

    stand_ins: dict[str, str] = {}

    def substituted() -> Iterator[str]:
        for chunk, count in chunks.items():
            word = "".join(stand_ins.setdefault(g, chr(_STAND_INS + len(stand_ins))) for g in _graphemes(chunk))
            yield f"{word} " * count

    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size, min_frequency=2, limit_alphabet=size, max_token_length=_MAX_PIECE, show_progress=False
    )
    learner.train_from_iterator(list(substituted()), trainer)
    graphemes = {ord(stand_in): grapheme for grapheme, stand_in in stand_ins.items()}
    vocabulary = learner.get_vocab()
    return [piece.translate(graphemes) for piece in sorted(vocabulary, key=vocabulary.__getitem__)]
