"""Tokenizers, and the rules of a form."""
