"""Every MLflow call: runs, versions, aliases and the pyfunc model."""

from olai import environment

# Before any module here imports MLflow.
environment.set_defaults(environment.PRIVATE | environment.MLFLOW_CLIENT)
