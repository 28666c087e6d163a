"""Text itself: its normal form, tokenizers, and the lexical grammar of Java."""
