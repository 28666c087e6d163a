"""Putting a version through the gate, and acting on the verdict."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from olai.evaluation.checks import load_checks
from olai.evaluation.evaluate import checked_samples
from olai.evaluation.gate import Verdict, force_advice, judge
from olai.evaluation.scores import standing
from olai.home import Home
from olai.progress import current_reporter
from olai.registry import champions, runs, versions
from olai.registry.bundles import is_damaged
from olai.registry.champions import History
from olai.registry.registration import read_recipe, write_card
from olai.registry.versions import list_versions, resolve
from olai.schemas.errors import BadBundle, DamagedBundle
from olai.schemas.frozen import Frozen
from olai.schemas.outcome import Decision, VariantOutcome
from olai.schemas.recipe import Gate, Recipe
from olai.schemas.versions import ACCEPTED_TAG, CHALLENGER, CHAMPION, VERDICT_TAG, Version
from olai.tasks.artifacts import post_verdict
from olai.tasks.data_check import inspect_data, open_contender
from olai.tasks.step import best_effort, step
from olai.webhook import announce

Mode = Literal["automatic", "manual", "asked", "forced"]  # the last two are a person's

REASON_TAG, FIGURES_TAG, CASE_TAG = "gate_reason", "gate_figures", "gate_case"


class Case(Frozen):
    """What a version's last verdict rests on. While that is unchanged, a run does not judge it again."""

    policy: Gate | None
    champion: int | None
    unfit: bool = False
    suspicions: tuple[str, ...] = ()


@step("gate")
def promote_best(recipe: Recipe, variants: Sequence[VariantOutcome]) -> Decision | None:
    """Judge the best variant by validation. If it breaks the floor or a limit, the next has its turn."""
    decisions = []
    if variants:
        versions.set_policy(recipe.name, recipe.gate)
    for candidate in ranked(recipe, variants):
        if _needs_verdict(candidate, recipe):
            _measure_champion(recipe)
            decisions.append(_consider(candidate, recipe.gate, recipe.gate.promotion))
            candidate = resolve(str(candidate))
        is_unfit = (case := last_case(candidate)) and case.unfit and candidate.tags[VERDICT_TAG] == "refused"
        if not is_unfit or CHAMPION in candidate.aliases:
            return decisions[-1] if decisions else None
    return decisions[0] if decisions else None


@step("gate {candidate}")
def promote(candidate: Version, force: bool = False) -> Decision:
    """Under the policy of the model's latest run, or else that of the recipe that the version was made with."""
    policy = versions.read_policy(candidate.name) or (recipe.gate if (recipe := read_recipe(candidate)) else None)
    return _consider(candidate, policy, "forced" if force else "asked")


def ranked(recipe: Recipe, variants: Sequence[VariantOutcome]) -> list[Version]:
    best_first = sorted(variants, key=lambda each: standing(each.metrics, recipe))
    return [resolve(f"{recipe.name}/{variant.version}") for variant in best_first]


def last_case(version: Version) -> Case | None:
    return Case.from_tag(version.tags.get(CASE_TAG))


def _measure_champion(recipe: Recipe) -> None:
    """By the check that decides, as it is now. The gate runs no check, so it needs both versions' figures on record."""
    if (name := recipe.deciding_check) and (champion := versions.find_champion(recipe.name)) and champion.run_id:
        with suppress(BadBundle):  # which the gate reports
            measured = checked_samples(open_contender(champion).bundle, load_checks({name: recipe.checks[name]}))
            runs.log_metrics(champion.run_id, measured)


def _needs_verdict(candidate: Version, recipe: Recipe) -> bool:
    history, case = champions.synced_history(recipe.name), last_case(candidate)
    if history.champion == candidate.number:
        return False
    champion = versions.find_champion(recipe.name)
    if champion and CHALLENGER not in candidate.aliases and is_damaged(champion):
        return True
    verdict, is_new = candidate.tags.get(VERDICT_TAG), not history.was_champion(candidate.number)
    same_policy = case is not None and case.policy == _criteria(recipe.gate)
    if case and same_policy and case.champion == history.champion:
        waits = verdict == "held" or recipe.gate.promotion == "manual"
        if verdict in ("refused", "undecided") or (waits and CHALLENGER in candidate.aliases):
            return False
        if is_new:  # its promotion was interrupted, or its data has come back
            return True
    return (is_new and not same_policy) or _source_or_sampling_went_back(candidate, history, recipe)


def _source_or_sampling_went_back(candidate: Version, history: History, recipe: Recipe) -> bool:
    """Then an earlier version is wanted again. But a run never overrules a choice that a person has made since."""
    listed = list_versions(candidate.name)
    if (chosen := history.last_by_person(listed)) and chosen.at >= candidate.created:
        return False
    champion = next((version for version in listed if version.number == history.champion), None)
    if champion is None or champion.dataset != candidate.dataset:
        return True
    its = read_recipe(champion)
    compared: dict[str, Any] = {"sampling": True, "objective": True, "corpus": {"public"}}
    return its is not None and its.model_dump(include=compared) != recipe.model_dump(include=compared)


def _criteria(policy: Gate) -> Gate:
    """Without the settings that change no verdict."""
    return Gate(**policy.model_dump(exclude={"promotion", "rollbacks"}))


def _consider(candidate: Version, policy: Gate | None, mode: Mode) -> Decision:
    current_reporter().update(f"Judging {candidate}")
    while True:
        with suppress(champions.ChampionChanged):  # the verdict was against a champion that has gone: judge again
            decision = _decide(candidate, policy, mode)
            break
    post_verdict(decision)
    if decision.promoted or (decision.challenger and decision.verdict == "passed"):  # a hold is an alert
        event = "promoted" if decision.promoted else "challenger"
        announce(event, candidate.name, decision.reason, candidate.number)
    return decision


def _decide(candidate: Version, policy: Gate | None, mode: Mode) -> Decision:
    history = champions.synced_history(candidate.name)
    unchanged = Decision(
        model=candidate.name,
        version=candidate.number,
        promoted=False,
        champion=history.champion,
        reason=f"{candidate} is the champion already.",
    )
    if history.champion == candidate.number:
        return unchanged
    by_person = mode in ("asked", "forced")
    verdict = _judge(candidate, history, policy, by_person)
    forced = mode == "forced" and verdict.kind != "passed"
    waits = not forced and (verdict.kind == "held" or (mode == "manual" and verdict.kind == "passed"))
    promoted = forced or (verdict.kind == "passed" and not waits)
    reason = f"Forced, against the gate: {verdict.finding}" if forced else verdict.reason
    case = Case(
        policy=policy and _criteria(policy),
        champion=history.champion,
        unfit=verdict.unfit,
        suspicions=verdict.suspicions,
    )
    # In this order, a run that is killed between any two writes is finished by the next.
    if waits:
        versions.set_alias(candidate, CHALLENGER)
    _record(candidate, "forced" if forced else verdict.kind, reason, verdict, case)
    judged = {"reason": reason, "verdict": verdict.kind, "figures": verdict.figures, "challenger": waits}
    if not promoted:
        return unchanged.model_copy(update=judged)
    if by_person:
        versions.set_version_tags(candidate, {ACCEPTED_TAG: "true"})
    champions.move_champion(history, "forced" if forced else "promoted", candidate.number, reason)
    if CHALLENGER in resolve(str(candidate)).aliases:
        versions.remove_alias(candidate.name, CHALLENGER)
    return unchanged.model_copy(update=judged | {"promoted": True, "champion": candidate.number})


def _judge(candidate: Version, history: History, policy: Gate | None, by_person: bool) -> Verdict:
    """A candidate that does not load is an error, which not even `--force` passes."""
    own, listed = open_contender(candidate), list_versions(candidate.name)
    force = force_advice(own)
    if policy is None:
        problem = "Its run has no recipe.toml that this olai can read, so its limits are not known."
        return Verdict("refused", problem, force)
    if own.dataset is None:
        folder = Home.open().datasets / own.bundle.manifest.datasets[-1]
        problem = f"Its dataset, {folder}, is gone or damaged, and with it the text to judge on."
        return Verdict("refused", problem, "`olai ingest` makes it again.")
    if not (champion := next((each for each in listed if each.number == history.champion), None)):
        return judge(policy, own)
    # A person who goes back to an earlier version asks for no new data or recipe, and knows a past champion's data.
    is_known = by_person and history.was_champion(candidate.number)
    data = None if is_known else inspect_data(policy, champion, own.dataset.manifest.name)
    case = last_case(candidate)
    was_held = case is not None and case.champion == champion.number and candidate.tags[VERDICT_TAG] == "held"
    accepted = by_person and was_held
    try:
        rival = open_contender(champion)
    except DamagedBundle:
        return judge(policy, own, data=data, accepted=accepted, vacancy=f"The champion, {champion}, is damaged")
    except BadBundle as error:
        return Verdict("refused", f"The champion cannot be loaded to compare with: {error}", force)
    anchor = None
    if (version := history.anchor(listed)) and version.number != candidate.number:
        with suppress(BadBundle):
            anchor = rival if version == champion else open_contender(version)
    changed = not (by_person and candidate.number < champion.number) and _differs(candidate, champion)
    check = recipe.deciding_check if (recipe := read_recipe(candidate)) else None
    return judge(policy, own, rival, anchor, data, changed, accepted, check)


def _differs(candidate: Version, champion: Version) -> bool:
    """In its data or its recipe."""
    if candidate.dataset != champion.dataset:
        return True
    own, its = read_recipe(candidate), read_recipe(champion)
    return own is not None and its is not None and not own.makes_the_same(its)


def _record(candidate: Version, word: str, reason: str, verdict: Verdict, case: Case) -> None:
    tags = {REASON_TAG: reason}
    if verdict.figures or FIGURES_TAG in candidate.tags:
        tags[FIGURES_TAG] = json.dumps({key: round(value, 5) for key, value in verdict.figures.items()})
    tags[VERDICT_TAG] = word
    tags[CASE_TAG] = case.model_dump_json(exclude_defaults=True)  # last, so a kill never leaves it with the old verdict
    versions.set_version_tags(candidate, tags)
    with best_effort("A model card"):
        write_card(candidate)
