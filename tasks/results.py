"""Waiting for the variants' tasks, so that one that fails does not lose the others."""

from collections.abc import Mapping, Sequence
from typing import Any

from prefect.futures import PrefectFuture

from olai.schemas.faults import describe
from olai.schemas.outcome import Plan
from olai.schemas.versions import Version
from olai.stack.webhook import announce


def gather(plan: Plan, chains: Mapping[str, Sequence[PrefectFuture[Any]]]) -> tuple[list[Version], dict[str, str]]:
    """The plan's versions, and why each missing one is missing. If none of those chosen is there, the first error."""
    versions = [job.finished for job in plan.jobs if job.finished]
    errors: dict[str, Exception] = {}
    for variant, chain in chains.items():
        try:
            versions.append([future.result() for future in chain][-1])
        except Exception as error:
            errors[variant] = error
    if errors and not any(version.variant in plan.chosen for version in versions):
        raise next(iter(errors.values()))
    failures = {variant: describe(error) for variant, error in errors.items()}
    if failures:
        announce("failed", versions[0].name, " ".join(f"{variant}: {reason}" for variant, reason in failures.items()))
    return versions, failures
