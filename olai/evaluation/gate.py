"""The gate's decision. It reads bundles and datasets, changes nothing, and gives its reason and what to do next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from statistics import NormalDist
from typing import NamedTuple

from olai.corpus.dataset import Dataset
from olai.evaluation.changes import Inspection, difference
from olai.evaluation.checks import ERROR
from olai.evaluation.comparison import Comparison, by_accuracy, compare
from olai.evaluation.held_out import HeldOut
from olai.inference.bundle import Bundle
from olai.schemas.outcome import VerdictKind
from olai.schemas.recipe import Gate, Limit

BEHIND_BASELINE = "bits_behind_baseline"  # a character: the version's test bits less the n-gram's

# The limits that every version is held to, each with what breaking it means.
FLOOR = {
    BEHIND_BASELINE: (Limit(max=2), "It is far behind the n-gram", "Train for longer, or at a lower learning rate."),
    "samples_copies": (Limit(max=0.5), "It mostly copies", "Add text, or raise network.dropout."),
    "samples_loops": (Limit(max=0.5), "It mostly loops", "Train for longer, or raise sampling.temperature."),
    "samples_median_words": (Limit(min=1), "It mostly writes nothing", "Train for longer."),
}
# To forget text, a version starts from scratch on less. It may then lose this much, since the removal is wanted.
REMOVAL_TOLERANCE = 0.05


class Fault(NamedTuple):
    finding: str
    advice: str


@dataclass(frozen=True)
class Contender:
    """A version, as the gate sees it."""

    name: str
    bundle: Bundle
    dataset: Dataset | None
    """None if it has been deleted."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    comparisons: dict[tuple[Path, Bundle], Comparison] = field(default_factory=dict, init=False, repr=False)
    """Those made so far, by dataset and rival: the anchor is often the champion."""


@dataclass(frozen=True)
class Verdict:
    kind: VerdictKind
    finding: str
    advice: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    unfit: bool = False
    """It was refused for what it is, and not for how it scores against another. The next variant may do."""
    suspicions: tuple[str, ...] = ()
    """The kinds of damage that its data shows."""

    @property
    def reason(self) -> str:
        return f"{self.finding} {self.advice}".strip()


def judge(
    policy: Gate,
    candidate: Contender,
    champion: Contender | None = None,
    anchor: Contender | None = None,
    data: Inspection | None = None,
    changed: bool = False,
    accepted: bool = False,
    check: str | None = None,
    vacancy: str = "There was no champion",
) -> Verdict:
    """The anchor is the last version that a person accepted, and `data` compares the champion's with the candidate's.

    `changed` says that the data or the recipe is not the champion's, and `accepted` that a person accepts held data.
    `check` is the user's check that is the objective. Between versions that are level on it, their scores decide.
    `vacancy` says why there is no champion to compare with.
    """
    kinds, suspicion = tuple(data.suspicions if data else ()), " ".join(data.suspicions.values() if data else ())
    if fault := _fault(policy, candidate, champion):
        finding, advice = (f"{fault.finding} {suspicion}", "Mend the source.") if suspicion else fault
        return Verdict("refused", finding, advice, unfit=True, suspicions=kinds)
    if suspicion and accepted:
        return Verdict("passed", f"A person accepted its data. {suspicion}")
    if suspicion:
        advice = f"Mend the source. To accept it as it is, run `olai promote {candidate.name}`."
        return Verdict("held", suspicion, advice, suspicions=kinds)
    if champion is None:
        return Verdict("passed", f"{vacancy}, and it keeps to the floor and the recipe's limits.")
    if check and (decided := _by_check(policy, check, candidate, champion)):
        return decided
    verdict = _against_champion(policy, candidate, champion, changed)
    if verdict.kind == "passed" and anchor:
        return _against_anchor(policy, candidate, champion, anchor, verdict)
    return verdict


def _fault(policy: Gate, candidate: Contender, champion: Contender | None) -> Fault | None:
    if fault := candidate.bundle.smoke_test():
        return Fault(fault, "Train it again with --rerun.")
    if fault_of_limit := broken_limit(policy, candidate.metrics):
        return fault_of_limit
    if candidate.bundle.manifest.training.diverged:
        return Fault("Its training diverged: it ended far worse than it began.", "Lower training.learning_rate.")
    return _lost_ability(candidate, champion) if champion else None


def broken_limit(policy: Gate, metrics: Mapping[str, float]) -> Fault | None:
    """A version that is older than a metric of the floor is not held to it."""
    if {"test_bits_per_char", "baseline_bits_per_char"} <= metrics.keys():
        metrics = {**metrics, BEHIND_BASELINE: metrics["test_bits_per_char"] - metrics["baseline_bits_per_char"]}
    for name, limit in policy.limits.items():
        if name not in metrics:
            nearest = ", ".join(get_close_matches(name, metrics, cutoff=0))
            problem = f"The recipe limits {name}, which this version does not measure."
            return Fault(problem, f"Limit one that it has, such as {nearest}.")
        if breach := _breach(metrics[name], limit, "the recipe's"):
            return Fault(f"Its {name} is {breach}.", f"Change the variant, or gate.limits.{name}.")
    for name, (limit, meaning, advice) in FLOOR.items():
        if name in metrics and name not in policy.limits and (breach := _breach(metrics[name], limit, "the floor's")):
            return Fault(f"{meaning}: its {name} is {breach}.", advice)
    return None


def _breach(value: float, limit: Limit, whose: str) -> str | None:
    if limit.max is not None and not value <= limit.max:
        return f"{value:.4g}, above {whose} limit of {limit.max:g}"
    if limit.min is not None and not value >= limit.min:
        return f"{value:.4g}, below {whose} limit of {limit.min:g}"
    return None


def _lost_ability(candidate: Contender, champion: Contender) -> Fault | None:
    """Callers of the champion rely on its labels and its form. `lines` comes and goes with the corpus."""
    own, its = candidate.bundle.manifest, champion.bundle.manifest
    if lost := sorted(set(its.labels) - set(own.labels)):
        return Fault(f"It lacks {len(lost):,} of the champion's labels, such as {lost[0]!r}.", force_advice(candidate))
    if (form := its.recipe.sampling.form) not in (None, "lines", own.recipe.sampling.form):
        return Fault(f"It lacks the champion's form, {form}.", force_advice(candidate))
    return None


def _by_check(policy: Gate, check: str, candidate: Contender, champion: Contender) -> Verdict | None:
    key, force = f"samples_{check}", force_advice(candidate)
    if unmeasured := [each.name for each in (candidate, champion) if key + ERROR not in each.metrics]:
        return Verdict("undecided", f"The objective is the check {check}, and {unmeasured[0]} has no {key}.", force)
    own, its = candidate.metrics[key], champion.metrics[key]
    error = math.hypot(candidate.metrics[key + ERROR], champion.metrics[key + ERROR])
    if abs(own - its) <= NormalDist().inv_cdf(policy.confidence) * error:
        return None
    finding = (
        f"It is {'better' if own > its else 'worse'} by the check {check}, with {100 * policy.confidence:g}% "
        f"confidence: {own:.4g} against the champion's {its:.4g}."
    )
    figures = {f"candidate_{key}": own, f"champion_{key}": its}
    return Verdict("passed", finding, figures=figures) if own > its else Verdict("refused", finding, force, figures)


def _against_champion(policy: Gate, candidate: Contender, champion: Contender, changed: bool) -> Verdict:
    force = force_advice(candidate)
    if not (found := _compare_on(candidate.dataset, candidate, champion)):
        problem = "There is no fair text to compare on: one of the two, or an ancestor, trained on all of it."
        return Verdict("undecided", problem, f"Add text. {force}")
    measure, sure = _measure(candidate, champion), f"{100 * policy.confidence:g}% confidence"
    figures = {f"candidate_{measure}": found.own, f"champion_{measure}": found.rival, "gain": found.rival - found.own}
    scores = f"{found.own:.4f} {measure.replace('_', ' ')} against the champion's {found.rival:.4f} on held-out text"
    if found.is_better(policy.confidence):
        return Verdict("passed", f"It is better, with {sure}: {scores}.", figures=figures)
    if not changed and found.own >= found.rival:
        return Verdict("refused", f"It is no better: {scores}.", force, figures)
    if not changed:
        return Verdict("undecided", f"Its gain may be luck: {scores} is not enough for {sure}.", force, figures)
    if found.is_within(policy.tolerance) or found.is_within(_tolerance(policy, candidate, champion)):
        return Verdict("passed", f"The data or the recipe has changed, and it is not worse: {scores}.", figures=figures)
    if found.is_worse(policy.confidence):
        return Verdict("refused", f"It is worse, with {sure}: {scores}.", f"Try a larger budget. {force}", figures)
    return Verdict("undecided", f"It may be worse: {scores}.", f"More text would tell. {force}", figures)


def _against_anchor(
    policy: Gate, candidate: Contender, champion: Contender, anchor: Contender, passed: Verdict
) -> Verdict:
    """On the anchor's own test text, which stays the same, so that small losses cannot add up."""
    dataset = _anchor_text(policy, anchor.dataset, candidate.dataset)
    if not (found := _compare_on(dataset, candidate, anchor)):
        return passed
    measure = _measure(candidate, anchor)
    figures = passed.figures | {f"anchor_{measure}": found.rival, f"candidate_{measure}_on_anchor_text": found.own}
    if (
        found.is_within(policy.tolerance)
        or not found.is_worse(policy.confidence, _tolerance(policy, candidate, anchor))
        or ((tonight := _compare_on(dataset, candidate, champion)) and tonight.is_within(0))  # the loss is not new
    ):
        return replace(passed, figures=figures)
    finding = (
        f"It has lost ground since the anchor, {anchor.name}: {found.own:.4f} {measure.replace('_', ' ')} against "
        f"{found.rival:.4f} on the anchor's held-out text."
    )
    return Verdict("refused", finding, f"{force_advice(candidate)} That makes it the anchor.", figures)


def _anchor_text(policy: Gate, its: Dataset | None, latest: Dataset | None) -> Dataset | None:
    """The latest stands in for a dataset that is deleted, or that an earlier release read as another text."""
    if its and latest and its.manifest.readers != latest.manifest.readers:
        return latest if difference(its, latest).gone_share > policy.max_gone else its
    return its or latest


def _compare_on(dataset: Dataset | None, own: Contender, rival: Contender) -> Comparison | None:
    if dataset is None:
        return None
    if (key := (dataset.path, rival.bundle)) in own.comparisons:
        return own.comparisons[key]
    documents = HeldOut(dataset, [own.bundle.fingerprints, rival.bundle.fingerprints]).find_sample("test")
    if not documents:
        return None
    # A pruned n-gram need not match a whole one, or a mix that gives the corpus away could never be replaced.
    is_pruned_alone = own.bundle.manifest.public is False and rival.bundle.manifest.public is not False
    its = rival.bundle.without_mix() if is_pruned_alone else rival.bundle
    found = compare(own.bundle, its, [document.text for document in documents], dataset.manifest.running)
    return own.comparisons.setdefault(key, found) if found.size else None


def _tolerance(policy: Gate, candidate: Contender, rival: Contender) -> float:
    descends = rival.bundle.manifest.datasets[-1] in candidate.bundle.manifest.datasets
    if descends or not (rival.dataset and candidate.dataset):
        return policy.tolerance
    return max(policy.tolerance, REMOVAL_TOLERANCE * difference(rival.dataset, candidate.dataset).removes_text)


def _measure(*contenders: Contender) -> str:
    return "error_rate" if by_accuracy(*(each.bundle for each in contenders)) else "bits_per_byte"


def force_advice(candidate: Contender) -> str:
    return f"To serve it anyway, run `olai promote {candidate.name} --force`."
