"""Prefect tasks: thin wrappers that give the steps retries, logs and their inputs from the registry."""

from olai import environment

# Before any module here imports Prefect.
environment.set_defaults(environment.PRIVATE)
