"""What a bundle holds of its training text: whoever is given the bundle is given that too."""

import json
from pathlib import Path

from olai.inference.bundle import LEXICON_FILE, NGRAM_FILE, PIECES_FILE
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.text.tokenizer import GRAPHEME


def holdings(folder: Path, manifest: BundleManifest) -> dict[str, str]:
    """By file, what can be read from it directly. Weights and hashes are not counted."""
    held = {}
    if manifest.settings.mix:
        held[NGRAM_FILE] = "an n-gram's counts, from which passages of the training text can be rebuilt"
    if (lexicon := folder / LEXICON_FILE).exists() and (
        words := {word for group in json.loads(lexicon.read_bytes()).values() for word in group}
    ):
        held[LEXICON_FILE] = f"a lexicon of {len(words):,} words of the training text"
    if pieces := sum(len(GRAPHEME.findall(piece)) > 1 for piece in json.loads((folder / PIECES_FILE).read_bytes())):
        held[PIECES_FILE] = f"a vocabulary with {pieces:,} words or parts of words of the training text"
    if manifest.labels:
        held[MANIFEST_FILE] = f"the corpus's {len(manifest.labels):,} labels"
    return held
