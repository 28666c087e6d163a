"""Reaching MLflow: the embedded store in the home, or the server that `MLFLOW_TRACKING_URI` names.

MLflow itself is imported only when a client is needed.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from olai.environment import shared_mlflow_uri
from olai.home import Home
from olai.registry.embedded import prepare
from olai.schemas.errors import OlaiError
from olai.schemas.faults import ServiceDown

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.store.entities.paged_list import PagedList

Item = TypeVar("Item")

SECRETS_OF_A_URL = re.compile(r"(?<=://)[^/\s]*@")

_clients: dict[str, "MlflowClient"] = {}
_opening = threading.Lock()


def tracking_uri() -> str:
    return shared_mlflow_uri() or Home.open().tracking_uri


def is_remote() -> bool:
    """MLflow is a server, which keeps the artifacts, and whose other users may share no disk with this process."""
    return (shared_mlflow_uri() or "").startswith(("http:", "https:"))


@contextmanager
def connect() -> Iterator["MlflowClient"]:
    """A client. MLflow's absence comes out of the block as `ServiceDown`, and its refusals as `OlaiError`."""
    from mlflow.exceptions import MlflowException
    from requests import RequestException
    from sqlalchemy.exc import OperationalError

    uri = tracking_uri()
    try:
        yield _client(uri)
    except (MlflowException, RequestException, OperationalError) as error:
        status = _status(error)
        if status in (401, 403):
            refusal = f"MLflow at {uri} refused access. Check MLFLOW_TRACKING_URI and the credentials that go with it."
            raise OlaiError(SECRETS_OF_A_URL.sub("", refusal)) from None
        if status < 500 and status != 429:
            advice = "If something was deleted in the MLflow UI, restore it, or train again with --rerun."
            raise OlaiError(SECRETS_OF_A_URL.sub("", f"MLflow refused a request: {_cause(error)}. {advice}")) from None
        # The cause is dropped, as Prefect would log it, password and all.
        message = f"MLflow at {uri} is not answering properly: {_cause(error)}. Try again when it is back."
        raise ServiceDown(SECRETS_OF_A_URL.sub("", message)) from None


def unless_missing(call: Callable[["MlflowClient"], Item]) -> Item | None:
    """The call's result, or None if what it names does not exist."""
    with connect() as client:
        try:
            return call(client)
        except Exception as error:
            if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise


def every_page(fetch: Callable[[str | None], "PagedList[Item]"]) -> Iterator[Item]:
    page = fetch(None)
    yield from page
    while page.token:
        page = fetch(page.token)
        yield from page


def _status(error: Exception) -> int:
    from mlflow.exceptions import MlflowException

    if isinstance(error, MlflowException) and error.error_code != "ENDPOINT_NOT_FOUND":
        return int(error.get_http_status_code())  # type: ignore[no-untyped-call]
    return getattr(getattr(error, "response", None), "status_code", 503)


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")


def _client(uri: str) -> "MlflowClient":
    with _opening:
        if uri not in _clients:
            if not shared_mlflow_uri():
                prepare(Home.open())
            _clients[uri] = _open(uri)
        return _clients[uri]


def _open(uri: str) -> "MlflowClient":
    from mlflow import MlflowClient, MlflowException

    try:
        return MlflowClient(uri, uri)
    except MlflowException as error:
        if uri != shared_mlflow_uri() or error.error_code == "TEMPORARILY_UNAVAILABLE":
            raise
        problem = f"MLFLOW_TRACKING_URI is {uri}, which MLflow cannot use ({_cause(error)})."
        advice = "Give a server's address, such as http://127.0.0.1:5000, or unset it."
        raise OlaiError(SECRETS_OF_A_URL.sub("", f"{problem} {advice}")) from None
