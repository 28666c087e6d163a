"""Choosing a tokenizer's pieces from training text."""

import string
from collections import Counter
from collections.abc import Iterable, Iterator

from olai.schemas.variant import Tokens
from olai.text.tokenizer import CHUNKS, GRAPHEME, Tokenizer

_RESERVED = ("", "")  # BOUNDARY and BYTE
_LONGEST_PIECE = 40
_STAND_INS = 0x20000  # where the code points that stand for graphemes start


def learn(texts: Iterable[str], settings: Tokens, parent: Tokenizer | None = None) -> Tokenizer:
    """A parent's tokens keep their ids, and new ones follow them, up to twice the size."""
    if settings.kind == "letters":
        return Tokenizer("letters", " " + string.ascii_lowercase)
    chunks: Counter[str] = Counter()
    for text in texts:
        chunks.update(CHUNKS[settings.kind].findall(text))
    room = settings.size - len(_RESERVED)
    pieces = _merges(chunks, room) if settings.kind == "bpe" else _commonest(chunks, room)
    if parent is None:
        return Tokenizer(settings.kind, [*_RESERVED, *pieces])
    known = set(parent.pieces)
    new = [piece for piece in pieces if piece not in known]
    return Tokenizer(settings.kind, [*parent.pieces, *new[: max(2 * settings.size - len(parent), 0)]])


def _commonest(chunks: Counter[str], room: int) -> list[str]:
    """Characters first, since they spell the rest. A quarter of those seen once are left to teach the fallback."""
    characters: Counter[str] = Counter()
    for chunk, count in chunks.items():
        for character in chunk:
            characters[character] += count
    alphabet = [character for character, count in characters.most_common() if count > 1 or ord(character) % 4]
    repeated = [chunk for chunk, count in chunks.most_common() if count > 1 and len(chunk) <= _LONGEST_PIECE]
    return list(dict.fromkeys(alphabet + repeated))[:room]


def _merges(chunks: Counter[str], room: int) -> list[str]:
    """BPE over graphemes. The library merges code points, so each grapheme is lent one and stays whole."""
    import tokenizers  # only to learn: encoding never needs it

    stand_ins: dict[str, str] = {}

    def disguised() -> Iterator[str]:
        for chunk, count in chunks.items():
            word = "".join(stand_ins.setdefault(g, chr(_STAND_INS + len(stand_ins))) for g in GRAPHEME.findall(chunk))
            yield f"{word} " * count

    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=room, min_frequency=2, limit_alphabet=room, max_token_length=_LONGEST_PIECE, show_progress=False
    )
    learner.train_from_iterator(list(disguised()), trainer)
    graphemes = {ord(stand_in): grapheme for grapheme, stand_in in stand_ins.items()}
    vocabulary = learner.get_vocab()
    return [piece.translate(graphemes) for piece in sorted(vocabulary, key=vocabulary.__getitem__)]
