"""Reading a prompt into a predictor's state."""

import numpy as np

from olai.inference.network import Windowed
from olai.inference.scorer import Predictor
from olai.inference.stream import State
from olai.text.tokenizer import BOUNDARY, Tokenizer

BY_LETTER = ("letters", "characters")


class Reader:
    """Reads all but the last symbol, a slice at a time. Feeding `last` then gives the logits of what follows."""

    def __init__(self, tokenizer: Tokenizer, predictor: Predictor, text: str, label: int = 0) -> None:
        # Longer tokens carry the space before them, so a space at the end is left for the next token to bring.
        self.owes_space = tokenizer.kind not in BY_LETTER and text.endswith(" ") and text.rstrip(" ")[-1:] not in "\n"
        text = text.lower() if tokenizer.kind == "letters" else text[: len(text) - self.owes_space]
        tokens = tokenizer.encode(text)
        symbols = np.append(BOUNDARY, tokenizer.symbols(tokens))
        symbols = symbols[np.flatnonzero(symbols == BOUNDARY)[-1] :]
        self.tokens = len(tokens)
        self.last = int(symbols[-1])
        self.state: State = predictor.start(np.array([label], np.int32))
        self._predictor = predictor
        self._unread = symbols[:-1, None]
        if isinstance(predictor, Windowed):
            self._unread = self._unread[-self.state["recent"].shape[1] :]

    @property
    def ready(self) -> bool:
        return not len(self._unread)

    def read(self, most_symbols: int) -> None:
        for symbol in self._unread[:most_symbols]:
            self._predictor.step(self.state, symbol)
        self._unread = self._unread[most_symbols:]
