"""A promotion that a person asks for."""

from typing import cast

from prefect import flow
from prefect.states import Completed

from olai.registry.catalog import resolve
from olai.schemas.outcome import Decision
from olai.tasks.attendance import on_the_register
from olai.tasks.promotion import promote


@flow(name="olai-promote", flow_run_name="{version}", persist_result=False)
def promotion(version: str, force: bool = False) -> Decision:
    """Put a version, such as `kural/3`, through the gate. `force` promotes it whatever the verdict, on the record."""
    candidate = resolve(version)
    with on_the_register(candidate.name):
        decision = promote(candidate, force)
    name = "Completed" if decision.champion == decision.version else "Refused"
    return cast(Decision, Completed(name=name, message=f"{decision.headline} {decision.reason}", data=decision))
