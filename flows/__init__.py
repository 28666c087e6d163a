"""Prefect flows: the order of steps and nothing else."""

import olai.tasks  # noqa: F401 (it turns Prefect's telemetry off before any module here imports it)
