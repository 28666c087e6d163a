"""Faults that are nobody's mistake, and may pass."""

from olai.schemas.errors import OlaiError


class ServiceDown(Exception):
    """MLflow or Prefect does not answer. Tasks retry this, and the command line prints it as one message."""


def describe(error: BaseException) -> str:
    """One line for a person. Only olai's own errors explain themselves without their type."""
    return str(error) if isinstance(error, OlaiError | ServiceDown) else f"{type(error).__name__}: {error}"[:500]
