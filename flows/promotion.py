"""A promotion that a person asks for."""

from prefect import flow

from olai.registry.versions import resolve
from olai.schemas.outcome import Decision
from olai.tasks.liveness import run_lease
from olai.tasks.promotion import promote
from olai.tasks.step import completed


@flow(name="olai-promote", flow_run_name="{version}", persist_result=False)
def promotion(version: str, force: bool = False) -> Decision:
    """Put a version, such as `kural/3`, through the gate. `force` promotes it whatever the verdict, on the record."""
    candidate = resolve(version)
    with run_lease(candidate.name):
        decision = promote(candidate, force)
    name = "Completed" if decision.champion == decision.version else (decision.verdict or "").capitalize()
    return completed(decision, f"{decision.headline} {decision.reason}", name)
