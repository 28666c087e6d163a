"""Prefect tasks: retries, and joining the library to the registry."""
