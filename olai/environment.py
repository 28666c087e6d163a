"""Settings that Prefect, MLflow and TensorFlow read from the environment, mostly as they are imported."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from olai import proxies
from olai.cores import usable_cores
from olai.home import Home, sqlite_uri

# Objects made between garbage collections. With Python's 700, collecting takes a quarter of the time of these imports.
COLLECTION_THRESHOLD = 200_000
_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"

USER = "olai"  # of the local servers, whose password is the home's secret
MLFLOW_PASSWORD = "OLAI_MLFLOW_PASSWORD"  # the variable from which MLflow's server takes it

PRIVATE = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
}
MLFLOW_CLIENT = {
    # MLflow would retry for minutes, and a repeated request can register a version twice. Tasks retry, and look first.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOG_UV_FILES": "false",  # or it copies the working folder's project files into each version
}
QUIET_MLFLOW = {"MLFLOW_LOGGING_LEVEL": "CRITICAL"}  # it logs a traceback for each error that it also raises
QUIET = {
    **QUIET_MLFLOW,
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the Prefect UI still gets every line
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
VERBOSE = {
    "MLFLOW_LOGGING_LEVEL": "INFO",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "INFO",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "WARNING",
    "TF_CPP_MIN_LOG_LEVEL": "0",
}
# Files that the user may name relative to the working folder, which services and scheduled runs do not share.
_PATH_SETTINGS = (
    "OLAI_HOME",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "MLFLOW_TRACKING_SERVER_CERT_PATH",
    "MLFLOW_TRACKING_CLIENT_CERT_PATH",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
)


def set_defaults(settings: dict[str, str]) -> None:
    """What the user has set stays."""
    for key, value in settings.items():
        os.environ.setdefault(key, value)


def configure_command(verbose: bool = False) -> None:
    """For a command, which unlike a library call may decide what is logged and where Prefect keeps its files."""
    set_defaults(PRIVATE | (VERBOSE if verbose else QUIET))
    _make_paths_absolute()
    proxies.bypass_for_loopback()
    if not verbose:
        warnings.simplefilter("ignore")
        logging.getLogger("tensorflow").setLevel(logging.ERROR)
        _divert_native_output(Home.open().logs / "tensorflow.log")
    if not shared_prefect_url():
        os.environ["PREFECT_HOME"] = str(Home.open().prefect)


def _make_paths_absolute() -> None:
    for name in filter(os.environ.get, _PATH_SETTINGS):
        os.environ[name] = str(Path(os.path.expanduser(os.environ[name])).absolute())  # noqa: PTH111 (~typo stays)
    if uri := shared_mlflow_uri():
        os.environ["MLFLOW_TRACKING_URI"] = uri


def configure_tensorflow() -> None:
    """TensorFlow reads these as it makes its first tensor."""
    cores = str(usable_cores())  # by itself it counts the machine's, whatever a container's quota
    # malloc returns a step's large buffers to the system, and the page faults of the next take up to half of its time.
    set_defaults({"TF_CPU_ALLOCATOR_USE_BFC": "true", "TF_NUM_INTRAOP_THREADS": cores, "TF_NUM_INTEROP_THREADS": cores})


@contextmanager
def without_keras() -> Iterator[None]:
    """For importing TensorFlow, a third of which is importing Keras. Training needs none; `tf.keras` still works."""
    is_set = _LEGACY_KERAS in os.environ
    os.environ.setdefault(_LEGACY_KERAS, "1")  # it then looks for the old package, and does without
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop(_LEGACY_KERAS, None)


def _divert_native_output(log: Path) -> None:
    """TensorFlow's C++ writes straight to descriptor 2, whatever its log level. Python gets a copy of the old one."""
    if sys.stderr is sys.__stderr__:
        with (log if os.access(log.parent, os.W_OK) else Path(os.devnull)).open("wb") as file:
            sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
            os.dup2(file.fileno(), 2)


def shared_prefect_url() -> str | None:
    return os.environ.get("PREFECT_API_URL") or None


def shared_mlflow_uri() -> str | None:
    """A SQLite file has its absolute path."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if relative := re.fullmatch(r"sqlite:///([^/:?][^?]*)(.*)", uri):
        return sqlite_uri(Path(unquote(relative[1])).absolute()) + relative[2]
    return uri or None
