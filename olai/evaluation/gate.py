"""The gate's decision. It reads bundles and a dataset, changes nothing, and always gives its reason."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from olai.corpus.dataset import Dataset
from olai.evaluation import accuracy
from olai.evaluation.scores import HELD_OUT_CHARACTERS
from olai.inference.bundle import Bundle
from olai.schemas.frozen import Frozen
from olai.schemas.recipe import Gate

MIN_DOCUMENTS = 5  # with fewer, winning on every one of them is still within luck
_RESAMPLES = 2000
_MAX_GROUPS = 2000  # more documents than this are resampled in groups, to bound the work

Losses = NDArray[np.float64]  # (documents, 2): a loss, and the size that it is spread over


class Verdict(Frozen):
    passed: bool
    reason: str
    figures: dict[str, float] = {}


def judge(
    policy: Gate, candidate: Bundle, champion: Bundle | None, dataset: Dataset, metrics: Mapping[str, float]
) -> Verdict:
    """`metrics` are the candidate's own, for the policy's limits."""
    if fault := candidate.smoke_test() or broken_limit(policy, metrics):
        return Verdict(passed=False, reason=fault)
    if champion is None:
        return Verdict(passed=True, reason="There was no champion, and it keeps to the recipe's limits.")
    texts = fair_texts(dataset, candidate, champion)
    if len(texts) < MIN_DOCUMENTS:
        reason = (
            f"There is no fair text to compare on: of {dataset.manifest.splits['test'].documents} test documents, "
            f"{len(texts)} are new to both versions and their ancestors, and the gate needs {MIN_DOCUMENTS}. "
            "Add text, or promote with --force."
        )
        return Verdict(passed=False, reason=reason, figures={"documents": len(texts)})
    pair = candidate, champion
    if all(bundle.manifest.recipe.objective == "accuracy" for bundle in pair):
        return compare(_errors(candidate, texts), _errors(champion, texts), "error_rate", policy.confidence)
    ends = not any(manifest.running for manifest in (dataset.manifest, candidate.manifest, champion.manifest))
    return compare(_bits(candidate, texts, ends), _bits(champion, texts, ends), "bits_per_byte", policy.confidence)


def fair_texts(dataset: Dataset, *bundles: Bundle) -> list[str]:
    """Test documents that none of the bundles, nor their ancestors, trained on, whole or lightly edited."""
    texts: list[str] = []
    characters_left = 2 * HELD_OUT_CHARACTERS
    for document in sorted(dataset.sample("test", 50 * characters_left), key=lambda document: document.id[-6:]):
        if (characters_left > 0 or len(texts) < MIN_DOCUMENTS) and not any(
            b.fingerprints.resembles(document.text) for b in bundles
        ):
            texts.append(document.text)
            characters_left -= len(document.text)
    return texts


def compare(candidate: Losses, champion: Losses, measure: str, confidence: float) -> Verdict:
    """Pass only a gain that resampling the documents, the same ones for both, does not explain."""
    own, its = (losses[:, 0].sum() / losses[:, 1].sum() for losses in (candidate, champion))
    groups = np.arange(len(candidate)) % _MAX_GROUPS
    gains, sizes = np.bincount(groups, champion[:, 0] - candidate[:, 0]), np.bincount(groups, candidate[:, 1])
    picks = np.random.default_rng(0).integers(len(gains), size=(_RESAMPLES, len(gains)))
    least = float(np.quantile(gains[picks].sum(axis=1) / sizes[picks].sum(axis=1), 1 - confidence))
    finding = (
        f"{own:.4f} {measure.replace('_', ' ')} against the champion's {its:.4f} on {len(candidate)} held-out documents"
    )
    if least > 0:
        reason = f"It is better: {finding}, a gain of at least {least:.4f} with {confidence:.0%} confidence."
    elif own < its:
        reason = f"Its gain may be luck: {finding}, which is not enough for {confidence:.0%} confidence."
    else:
        reason = f"It is no better: {finding}."
    figures = {f"candidate_{measure}": own, f"champion_{measure}": its, "gain": its - own, "least_gain": least}
    return Verdict(passed=least > 0, reason=reason, figures=figures | {"documents": len(candidate)})


def broken_limit(policy: Gate, metrics: Mapping[str, float]) -> str | None:
    for name, limit in policy.limits.items():
        if name not in metrics:
            nearest = ", ".join(get_close_matches(name, metrics, cutoff=0))
            return f"The recipe limits {name}, which this version does not measure. The nearest metrics: {nearest}."
        if limit.max is not None and not metrics[name] <= limit.max:
            return f"Its {name} is {metrics[name]:.4g}, above the recipe's limit of {limit.max:g}."
        if limit.min is not None and not metrics[name] >= limit.min:
            return f"Its {name} is {metrics[name]:.4g}, below the recipe's limit of {limit.min:g}."
    return None


def _bits(bundle: Bundle, texts: Sequence[str], ends: bool) -> Losses:
    return np.array([(score.bits, score.bytes) for score in replace(bundle.scorer, ends=ends).each(texts)])


def _errors(bundle: Bundle, texts: Sequence[str]) -> Losses:
    sizes = [sum(1 for word in text.split() for _ in accuracy.examples(word)) for text in texts]
    parts = np.split(accuracy.ranks(bundle.scorer, texts) > 0, np.cumsum(sizes)[:-1])
    return np.array([(part.sum(), len(part)) for part in parts], np.float64)
