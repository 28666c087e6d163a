"""The kinds that a recipe picks from. It imports nothing heavy, so that `olai --help` can list them."""

from typing import Literal

CellKind = Literal["lstm", "gru", "rnn"]  # each is a module in inference/cells/ and one in training/cells/
WholeFormName = Literal["kural", "java"]  # their rules need no corpus, so `olai scan` knows them
FormName = Literal[WholeFormName, "words", "lines"]  # each is a module or package in forms/
TokenizerKind = Literal["characters", "letters", "words", "java", "bpe"]
Objective = Literal["bits_per_byte", "accuracy"]
