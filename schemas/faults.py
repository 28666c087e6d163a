"""Faults that are nobody's mistake, and may pass."""


class ServiceDown(Exception):
    """MLflow or Prefect does not answer. Tasks retry this, and the command line prints it as one message."""
