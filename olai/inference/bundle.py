"""A bundle: all that inference needs, as a flat folder of JSON and safetensors."""

import json
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from olai.inference.blas import one_thread
from olai.inference.completion import Completion, complete
from olai.inference.job import Author, Job, Sample
from olai.inference.memory import Memory
from olai.inference.mixture import Mixture
from olai.inference.network import network_of
from olai.inference.ngram import Ngram
from olai.inference.sampler import Batch
from olai.inference.scorer import Predictor, Score, Scorer
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.errors import BadBundle, BadRequest
from olai.schemas.sampling import Request, as_in_corpus
from olai.text.forms import FORMS
from olai.text.tokenizer import Tokenizer, utf8

PIECES_FILE = "pieces.json"
NETWORK_FILE = "network.safetensors"
NGRAM_FILE = "ngram.safetensors"  # in a mixed bundle only, with the mixture's `trust`
MEMORY_FILE = "memory.safetensors"
LEXICON_FILE = "lexicon.json"  # in a bundle with a form only


class Bundle:
    requirements = ("numpy", "pydantic", "regex", "safetensors", "threadpoolctl")

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = BundleManifest.model_validate_json((path / MANIFEST_FILE).read_bytes())
        settings = self.manifest.settings
        self.tokenizer = Tokenizer(settings.tokenizer.kind, json.loads((path / PIECES_FILE).read_bytes()))
        self.weights = self._arrays(NETWORK_FILE)
        self.network = network_of(self.weights, settings.network)
        self.predictor: Predictor = self.network
        if settings.mix:
            arrays = self._arrays(NGRAM_FILE)
            self.predictor = Mixture(self.network, Ngram(arrays), arrays["trust"])
        self.memory = Memory(self._arrays(MEMORY_FILE))
        sampling = self.manifest.recipe.sampling
        self.form = FORMS[sampling.form](json.loads((path / LEXICON_FILE).read_bytes())) if sampling.form else None
        ends = not self.manifest.running or self.tokenizer.kind == "letters"
        self._author = Author(self.tokenizer, self.predictor, self.memory, self.form, sampling, ends)

    @classmethod
    def open(cls, path: Path) -> Self:
        try:
            return cls(path)
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            cause = _first_fault(error) if isinstance(error, ValidationError) else error
            raise BadBundle(
                f"{path} is not a bundle that this olai can open ({cause}). Export it again, or upgrade olai."
            ) from error

    @cached_property
    def scorer(self) -> Scorer:
        """Scores a dataset's documents."""
        return Scorer(self.tokenizer, self.predictor, ends=not self.manifest.running)

    def generate(self, prompt: str = "", **options: Any) -> list[Sample]:
        """Samples that continue the prompt. The options are the fields of `Request`."""
        return self.batch().run(self.job(prompt, **options))

    def batch(self) -> Batch:
        """An empty batch, for streaming and for many requests at once."""
        return Batch(self._author)

    def job(self, prompt: str = "", **options: Any) -> Job:
        """A checked request, to add to one of this bundle's batches."""
        try:
            request = Request(prompt=prompt, **options)
        except ValidationError as error:
            raise BadRequest(f"Cannot generate with {_first_fault(error)}.") from None
        return Job(self._author, request, self.label_id(request.label))

    def complete(self, prefix: str, top: int = 5) -> Completion:
        if top < 1:
            raise BadRequest(f"Cannot list the top {top} candidates. Ask for 1 or more.")
        with one_thread():
            return complete(self.tokenizer, self.predictor, as_in_corpus(prefix), top)

    def score(self, text: str) -> Score:
        """How well the text is predicted, as written. The corpus's separator in it is the end of a document."""
        if not text:
            raise BadRequest("The text is empty, so there is nothing to score. Give at least one character.")
        separator = self.manifest.separator
        parts = text.split(separator) if separator else [text]
        spent = Scorer(self.tokenizer, self.predictor, ends=True).token_bits([*map(self.tokenizer.encode, parts)])
        bits = sum(part.sum() for part in spent) - spent[-1][-1]  # the text stops, but does not say that it ends
        return Score(float(bits), len(utf8(text)), len(text))

    def label_id(self, label: str | None) -> int:
        labels = self.manifest.labels
        if label is None:
            return 0
        if not labels:
            raise BadRequest(f"Variant {self.manifest.variant} takes no label. Use a one-to-many variant's version.")
        if label not in labels:
            nearest = ", ".join(get_close_matches(label, labels, n=5, cutoff=0))
            raise BadRequest(f"{label!r} is not one of this version's {len(labels)} labels. The nearest: {nearest}.")
        return 1 + labels.index(label)

    def _arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return load_file(self.path / name)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))} = {fault['input']!r:.60}: {fault['msg']}"
