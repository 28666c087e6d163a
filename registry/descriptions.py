"""What people read on a version, and links between MLflow's pages."""

from olai.registry.connection import connect
from olai.schemas.versions import Version

REPORT_FILE = "report.html"
NAME_TAG = "mlflow.runName"


def read_description(version: Version) -> str:
    with connect() as client:
        return str(client.get_model_version(version.name, str(version.number)).description or "")


def report_link(run_id: str) -> str:
    """Relative to the UI, so that it holds at whatever address MLflow is opened."""
    with connect() as client:
        experiment = client.get_run(run_id).info.experiment_id
    return f"#/experiments/{experiment}/runs/{run_id}/artifacts/{REPORT_FILE}?workflowType=machine_learning"
