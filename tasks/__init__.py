"""Prefect tasks: retries, and joining the library to the registry."""

from olai.stack import environment

# Before any module here imports Prefect.
environment.set_defaults(environment.PRIVATE)
