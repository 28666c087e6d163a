"""A bundle: all that inference needs, as a flat folder of JSON and safetensors."""

import copy
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file

from olai.forms import Form, Lexicon, make_form
from olai.forms.pattern import PatternForm
from olai.inference.classifier import Classification, Classifier
from olai.inference.completion import Completion, complete
from olai.inference.copies import CopyCheck
from olai.inference.fingerprints import Fingerprints
from olai.inference.job import Sample, SamplingJob, SamplingModel
from olai.inference.logprobs import LogprobReader
from olai.inference.predictors import Predictor
from olai.inference.predictors.mixture import Mixture
from olai.inference.predictors.network import network_of
from olai.inference.predictors.ngram import Ngram
from olai.inference.predictors.steering import Steered
from olai.inference.sampler import SamplingBatch
from olai.inference.scorer import Scorer, TextScore, TextScorer
from olai.inference.stream import one_thread
from olai.inference.texts import Blocks, checked
from olai.schemas.bundle import MANIFEST_FILE, BundleManifest
from olai.schemas.checksums import find_damage
from olai.schemas.errors import BadBundle, BadRequest, DamagedBundle
from olai.schemas.sampling import Request
from olai.text.normalization import normalize
from olai.text.tokenizer import Tokenizer

PIECES_FILE = "pieces.json"
NETWORK_FILE = "network.safetensors"
NGRAM_FILE = "ngram.safetensors"  # in a mixed bundle only
GATE_WEIGHTS = "trust"  # the array in that file which is the mixture's, not the n-gram's
WRITING_GATE_WEIGHTS = "writing_gate"  # another, if samples are drawn without the mixture's cache
FINGERPRINTS_FILE = "memory.safetensors"
LEXICON_FILE = "lexicon.json"  # in a bundle with a form or with a base's words only
LABELS_FILE = "labels.safetensors"  # what `classify` keeps of each label's text
EMPTY = "The text is empty, so there is nothing to score. Give at least one character."
_SMOKE_TEST_TOKENS = 8


class Bundle:
    requirements = ("llguidance", "numpy", "pydantic", "regex", "safetensors", "threadpoolctl")

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = verified_manifest(path)
        settings = self.manifest.settings
        self.tokenizer = Tokenizer(settings.tokenizer.kind, json.loads((path / PIECES_FILE).read_bytes()))
        self.weights = {name: v.astype(np.float32, copy=False) for name, v in self._arrays(NETWORK_FILE).items()}
        if not (self.manifest.checksums or self._is_finite()):
            raise DamagedBundle(f"{path / NETWORK_FILE} holds weights that are not numbers")
        self.network = network_of(self.weights, settings.network)
        self.predictor: Predictor = self.network
        writer: Predictor = self.network
        if settings.mix:
            ngram = Ngram(arrays := self._arrays(NGRAM_FILE))
            self.predictor = Mixture(self.network, ngram, arrays[GATE_WEIGHTS])
            writer = Mixture(self.network, ngram, arrays.get(WRITING_GATE_WEIGHTS, arrays[GATE_WEIGHTS]))
        self.fingerprints = read_fingerprints(path)
        sampling, by_word = self.manifest.recipe.sampling, self.tokenizer.kind == "letters"
        has_lexicon = sampling.form or (path / LEXICON_FILE).exists()
        self.lexicon: Lexicon = json.loads((path / LEXICON_FILE).read_bytes()) if has_lexicon else {}
        self.form: Form | None = make_form(sampling.form, self.lexicon) if sampling.form else None
        if sampling.has_rules:
            self.form = PatternForm(sampling)
        self._sampling_model = SamplingModel(
            self.tokenizer,
            Steered(writer, self.network) if self.manifest.labels else writer,
            sampling,
            ends=by_word or not self.manifest.running,
            copy_check=CopyCheck(self.fingerprints, private=self.manifest.public is False),
            form=self.form,
            sentence_gap=self.manifest.sentence_gap,
        )

    @classmethod
    def open(cls, path: Path, name: str = "The bundle", remedy: str = "Export it again.") -> Self:
        """`name` and `remedy` are for the message, if it is damaged."""
        try:
            return cls(path)
        except (DamagedBundle, OSError, ValueError, KeyError, SafetensorError) as error:
            if isinstance(error, DamagedBundle | FileNotFoundError | SafetensorError | json.JSONDecodeError):
                damage = error if isinstance(error, DamagedBundle) else f"a file in {path} cannot be read ({error})"
                raise DamagedBundle(f"{name} is damaged: {damage}. {remedy}") from None
            cause = _first_fault(error) if isinstance(error, ValidationError) else error
            raise BadBundle(
                f"{path} is not a bundle that this olai can open ({cause}). Export it again, or upgrade olai."
            ) from error

    @cached_property
    def scorer(self) -> Scorer:
        """Scores a dataset's documents."""
        return Scorer(self.tokenizer, self.predictor, ends=not self.manifest.running)

    def without_mix(self) -> Self:
        """The same, but that it scores by its network alone."""
        plain = copy.copy(self)
        plain.scorer = replace(self.scorer, predictor=self.network)
        return plain

    def generate(self, prompt: str = "", **options: Any) -> list[Sample]:
        """Samples that continue the prompt. The options are the fields of `Request`."""
        return self.batch().run(self.job(prompt, **options))

    def batch(self) -> SamplingBatch:
        """An empty batch, for streaming and for many requests at once."""
        return SamplingBatch(self._sampling_model)

    def job(self, prompt: str = "", **options: Any) -> SamplingJob:
        """A checked request, to add to one of this bundle's batches."""
        try:
            request = Request(prompt=prompt, **options)
        except ValidationError as error:
            raise BadRequest(f"Cannot generate with {_first_fault(error)}.") from None
        return SamplingJob(self._sampling_model, request, self.label_id(request.label))

    def complete(self, prefix: str, top: int = 5, label: str | None = None) -> Completion:
        _check_top(top)
        is_code = self.manifest.code or "java" in (self.tokenizer.kind, self.manifest.recipe.sampling.form)
        with one_thread():
            return complete(self.tokenizer, self.predictor, normalize(prefix), top, self.label_id(label), is_code)

    def score(self, text: str, label: str | None = None, threads: int = 1) -> TextScore:
        """How well the text is predicted. The corpus's separator in it is the end of a document."""
        (found,) = self.score_each([text], label, threads)
        if not found.characters:
            raise BadRequest(EMPTY)
        return found

    def score_each(
        self, texts: Iterable[str], label: str | Iterable[str | None] | None = None, threads: int = 1
    ) -> list[TextScore]:
        """`label` is one for all, or one for each. An empty text has no bits."""
        listed = checked(texts)
        names = [label] * len(listed) if isinstance(label, str) or not isinstance(label, Iterable) else list(label)
        if len(names) != len(listed):
            raise BadRequest(f"There are {len(names):,} labels for {len(listed):,} texts. Give one, or one for each.")
        numbers = {name: self.label_id(name) for name in dict.fromkeys(names)}
        return list(self.text_scorer.each(zip(listed, map(numbers.__getitem__, names), strict=True), threads))

    @property
    def text_scorer(self) -> TextScorer:
        return TextScorer(self.tokenizer, self.predictor, self.manifest.separator)

    def classify(self, texts: Iterable[Blocks], top: int = 5, threads: int = 1) -> Iterator[Classification]:
        _check_top(top)
        return self._classifier.each(texts, top, threads)

    @cached_property
    def _classifier(self) -> Classifier:
        counts = self._arrays(LABELS_FILE) if (self.path / LABELS_FILE).exists() else {}
        return Classifier(self.tokenizer, self.network, self._labels(), counts, ends=not self.manifest.running)

    def logprob_reader(self, top: int, label: str | None = None) -> LogprobReader:
        return LogprobReader(self.tokenizer, self.predictor, self.manifest.separator, self.label_id(label), top)

    def smoke_test(self) -> str | None:
        """Why this bundle is unfit to be served, if it is: it must generate and score."""
        try:
            if not self._is_finite():
                return "Its weights are not finite."
            (sample,) = self.generate(length=_SMOKE_TEST_TOKENS, temperature=1, seed=0, raw=True)
            if not sample.text:
                return "It generates only empty text."
            return None if math.isfinite(self.score(f"{sample.text} ").bits) else "Its probabilities are not numbers."
        except Exception as error:  # damaged arrays can fail in any way
            return f"It cannot generate: {error!r:.200}."

    def label_id(self, label: str | None) -> int:
        if label is None:
            return 0
        labels, label = self._labels(), normalize(str(label))
        if label not in labels:
            nearest = ", ".join(get_close_matches(label, labels, n=5, cutoff=0))
            raise BadRequest(f"{label!r} is not one of this version's {len(labels)} labels. The nearest: {nearest}.")
        return 1 + labels.index(label)

    def _labels(self) -> Sequence[str]:
        if not self.manifest.labels:
            raise BadRequest(
                f"Variant {self.manifest.variant} takes no label. Use a one-to-many variant's version, or train one "
                "with --set network.structure=one-to-many --set corpus.label=FIELD."
            )
        return self.manifest.labels

    def _arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return load_file(self.path / name)

    def _is_finite(self) -> bool:
        return all(np.isfinite(values).all() for values in self.weights.values())


def verified_manifest(folder: Path) -> BundleManifest:
    """Raises `DamagedBundle` unless each file is as it was written."""
    try:
        manifest = BundleManifest.read(folder)
    except FileNotFoundError:
        raise DamagedBundle(f"{folder / MANIFEST_FILE} is missing") from None
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        raise DamagedBundle(f"{folder / MANIFEST_FILE} is not JSON") from None
    if damage := find_damage(folder, manifest.checksums):
        raise DamagedBundle(damage)
    return manifest


def read_fingerprints(folder: Path) -> Fingerprints:
    return Fingerprints(load_file(folder / FINGERPRINTS_FILE))


def _check_top(top: int) -> None:
    if top < 1:
        raise BadRequest(f"Cannot list the top {top} candidates. Ask for 1 or more.")


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    if not fault["loc"]:
        return fault["msg"].removeprefix("Value error, ")
    return f"{'.'.join(map(str, fault['loc']))} = {fault['input']!r:.60}: {fault['msg']}"
