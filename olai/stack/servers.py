"""The local services, and the addresses of their pages."""

import os
import sys
from urllib.parse import urlsplit

from olai.stack.environment import PRIVATE, shared_mlflow_uri, shared_prefect_url
from olai.stack.home import Home
from olai.stack.service import HOST, Launch, Service, find

MLFLOW_PORT, PREFECT_PORT, MODELS_PORT = 5000, 4200, 8000


def _environment_without(prefix: str) -> dict[str, str]:
    """The user's settings for other servers must not reach this one."""
    return {key: value for key, value in os.environ.items() if not key.startswith(prefix)} | PRIVATE


def _prefect(home: Home, port: int) -> Launch:
    application = ["--factory", "prefect.server.api.server:create_app", "--no-access-log"]
    listening = ["--host", HOST, "--port", str(port), "--timeout-graceful-shutdown", "3"]
    settings = {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.prefect / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",  # after 7 and 90 days
        # By default any web page may call this API, and a worker runs what the API tells it to.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": f"http://{HOST}:{port}",
    }
    command = [sys.executable, "-m", "uvicorn", *application, *listening]
    return Launch(command, _environment_without("PREFECT_") | settings)


def _mlflow(home: Home, port: int) -> Launch:
    store = ["--backend-store-uri", home.tracking_uri, "--default-artifact-root", home.artifacts.as_uri()]
    listening = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--no-access-log"]
    command = [sys.executable, "-m", "mlflow", "server", *store, "--no-serve-artifacts", *listening]
    return Launch(command, _environment_without("MLFLOW_") | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})


def _worker(home: Home, port: int) -> Launch:
    return Launch([sys.executable, "-m", "olai", "worker"], os.environ)


def _models(home: Home, port: int) -> Launch:
    return Launch([sys.executable, "-m", "olai", "serve", "--port", str(port)], os.environ)


PREFECT = Service("Prefect", "/api/health", _prefect)
MLFLOW = Service("MLflow", "/health", _mlflow)
WORKER = Service("worker", None, _worker)
MODELS = Service("models", "/health", _models)


def mlflow_page(route: str = "experiments") -> str:
    """Where a browser finds a page of MLflow, now or once `olai up` runs."""
    base = os.environ.get("OLAI_MLFLOW_UI_URL") or _address(shared_mlflow_uri(), MLFLOW, MLFLOW_PORT)
    return f"{base.rstrip('/')}/#/{route}{'&' if '?' in route else '?'}workflowType=machine_learning"


def prefect_page(route: str = "runs") -> str:
    base = os.environ.get("PREFECT_UI_URL") or _address(shared_prefect_url(), PREFECT, PREFECT_PORT)
    return f"{base.rstrip('/').removesuffix('/api')}/{route}"


def _address(shared: str | None, service: Service, usual_port: int) -> str:
    if shared and (parts := urlsplit(shared)).scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    running = find(service, Home.open())
    return running.url if running else f"http://{HOST}:{usual_port}"
