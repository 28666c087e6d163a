"""Reaching MLflow: the embedded store in the home, or the server that `MLFLOW_TRACKING_URI` names.

MLflow itself is imported only when a client is needed.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from olai import proxies
from olai.environment import shared_mlflow_uri
from olai.home import Home
from olai.registry.embedded import prepare
from olai.schemas.errors import AccessDenied, OlaiError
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
        raise _explained(error, uri) from None  # the cause is dropped, as Prefect would log it, password and all
    except ModuleNotFoundError as error:
        advice = "Install it: olai's `remote` extra is for s3:// and gs://, and its `postgres` extra for PostgreSQL."
        raise OlaiError(f"MLflow needs the package {error.name} to reach its store. {advice}") from None
    except Exception as error:
        if not type(error).__module__.startswith(("boto", "google", "azure")):  # MLflow lets these pass
            raise
        kind = ServiceDown if re.search("Connect|Timeout", type(error).__name__) else OlaiError
        problem = f"MLflow's artifact store cannot be used: {_first_line(error)}."
        raise kind(f"{problem} Check its address and credentials, which each machine needs.") from None


def _explained(error: Exception, uri: str) -> Exception:
    status, where, reason = _status(error), SECRETS_OF_A_URL.sub("", uri), _cause(error)
    if status == 401:
        advice = "Check MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD."
        return AccessDenied(f"MLflow at {where} asks for a login: {reason}. {advice}")
    if status == 403:
        advice = "If it has users, the model's owner can grant you EDIT on its experiment and on the registered model."
        return AccessDenied(f"MLflow at {where} refused access: {reason}. {advice}")
    if status == 413:
        advice = "Raise the limit on a request's body in the proxy before it, such as nginx's client_max_body_size."
        return OlaiError(f"MLflow at {where} refused a file as too large. {advice}")
    if status < 500 and status != 429:
        advice = "If something was deleted in the MLflow UI, restore it, or train again with --rerun."
        return OlaiError(f"MLflow refused a request: {reason}. {advice}")
    if "disk is full" in reason:  # SQLite's words
        return ServiceDown(f"MLflow at {where} cannot write: {reason}. Free some space, as `olai gc` does.")
    return ServiceDown(f"MLflow at {where} is not answering properly: {reason}. Try again when it is back.")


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

    if "failed with error code 413" in str(error):  # MLflow has no code of its own for it
        return 413
    if isinstance(error, MlflowException) and error.error_code != "ENDPOINT_NOT_FOUND":
        return int(error.get_http_status_code())  # type: ignore[no-untyped-call]
    return getattr(getattr(error, "response", None), "status_code", 503)


def _cause(error: BaseException) -> str:
    """The server's own words, if it sent any."""
    if body := re.search(r"Response (?:body|text): '?(.*[^'])", str(error), re.DOTALL):
        return _first_line(" ".join(re.sub(r"<[^>]*>", " ", body[1]).split()) or error)
    while inner := error.__cause__ or error.__context__:
        error = inner
    return _first_line(error)


def _first_line(said: object) -> str:
    return SECRETS_OF_A_URL.sub("", str(said).strip() or type(said).__name__).splitlines()[0][:200].rstrip(".")


def _client(uri: str) -> "MlflowClient":
    with _opening:
        if uri not in _clients:
            if shared_mlflow_uri():
                proxies.bypass_for_loopback()
            else:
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
