"""The training text as symbols on disk, mapped into memory."""

import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from olai.inference.stream import Positions
from olai.text.tokenizer import BOUNDARY, Ids, Tokenizer


@dataclass(frozen=True)
class TokenFile:
    stream: Ids  # each document after a boundary, and one more at the end
    starts: Positions  # of each document's boundary, and of the last one
    labels: Ids  # of each document
    counts: NDArray[np.int64]  # of each symbol

    @classmethod
    def write(cls, documents: Iterable[tuple[str, int]], tokenizer: Tokenizer, folder: Path) -> Self:
        """The file has no name, so it goes with the process however that ends."""
        boundary = np.int32(BOUNDARY).tobytes()
        sizes, labels = [0], []
        with tempfile.TemporaryFile(dir=folder) as file:
            for text, label in documents:
                symbols = tokenizer.symbols(tokenizer.encode(text))
                file.write(boundary + symbols.tobytes())
                sizes.append(1 + len(symbols))
                labels.append(label)
            file.write(boundary)
            file.flush()
            stream = np.asarray(np.memmap(file, np.int32, "r"))
        parts = np.array_split(stream, 1 + len(stream) // 2**20)
        counts = np.sum([np.bincount(part, minlength=len(tokenizer)) for part in parts], axis=0)
        return cls(stream, np.cumsum(sizes), np.array(labels, np.int32), counts)

    def __len__(self) -> int:
        return len(self.stream) - 1
