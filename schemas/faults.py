"""Faults that are nobody's mistake, and may pass."""

import errno

from olai.schemas.errors import OlaiError


class ServiceDown(Exception):
    """MLflow or Prefect does not answer. Tasks retry this, and the command line prints it as one message."""


def describe(error: BaseException) -> str:
    """One line for a person. An error that nobody foresaw needs its type."""
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return f"{error.strerror}. Free some, as `olai gc` does, and the same command goes on from where it was."
    return (
        str(error) if isinstance(error, OlaiError | ServiceDown | OSError) else f"{type(error).__name__}: {error}"[:500]
    )
