"""What flows run on: the local servers, the Prefect API, task runners, schedules and their worker."""

from olai import environment

# Before any module here imports Prefect.
environment.set_defaults(environment.PRIVATE)
