"""Every failure, in the shape that the OpenAI API gives it."""

import json
import reprlib
from collections.abc import Mapping
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from olai.schemas.errors import BadBundle, OlaiError, UnknownVersion
from olai.schemas.faults import ServiceDown


class Error(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class ErrorReply(BaseModel):
    error: Error


class ApiError(Exception):
    def __init__(
        self, status: int, code: str, message: str, param: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param
        self.headers = headers or ({"Retry-After": "1"} if status in (429, 503) else {})

    def body(self) -> str:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        error = Error.model_construct(
            message=for_http(str(self)),
            type="rate_limit_error" if self.status == 429 else kind,
            param=self.param,
            code=self.code,
        )
        return json.dumps({"error": dict(error)})  # as ASCII: a message may quote half of a surrogate pair

    def response(self) -> Response:
        return Response(self.body(), self.status, self.headers, "application/json")


EXPECTED = (ApiError, OlaiError, ServiceDown, RequestValidationError, HTTPException)


def for_http(message: str) -> str:
    """The library's messages name an option as the command line spells it."""
    return message.replace("--raw", "`raw`")


def as_api_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case UnknownVersion():
            return ApiError(404, "model_not_found", str(error), "model")
        case BadBundle():
            return ApiError(422, "model_unusable", str(error), "model")
        case OlaiError():
            return ApiError(400, "invalid_value", str(error))
        case ServiceDown():
            return ApiError(503, "registry_unavailable", str(error))
        case RequestValidationError():
            return _invalid(min(error.errors(), key=_irrelevance))
        case HTTPException():
            message = f"{error.detail}. /docs lists the routes and what they take."
            return ApiError(error.status_code, "invalid_request", message, headers=error.headers)
    return ApiError(500, "internal_error", "The server failed on this request. Its log has the cause.")


async def respond(_: Request, error: Exception) -> Response:
    return as_api_error(error).response()


def _irrelevance(fault: Mapping[str, Any]) -> tuple[bool, int]:
    """A list of prompts that is too long is also, less usefully, not a string."""
    return fault["type"].endswith("_type"), -len(fault["loc"])


def _invalid(fault: Mapping[str, Any]) -> ApiError:
    if fault["type"] == "json_invalid":
        return ApiError(400, "invalid_json", f"The body is not JSON: {fault['ctx']['error']} at {fault['loc'][1]}.")
    if len(fault["loc"]) < 2:
        return ApiError(400, "invalid_json", 'The body must be a JSON object, such as {"model": "kural"}.')
    param = str(fault["loc"][1])[:80]
    if fault["type"] == "missing":
        return ApiError(400, "missing_required_parameter", f"{param} is required.", param)
    if fault["type"] == "extra_forbidden":
        return ApiError(400, "unknown_parameter", f"{param} is not a parameter here. /docs lists them.", param)
    problem = fault["msg"].removeprefix("Value error, ")
    return ApiError(400, "invalid_value", f"{param} = {reprlib.repr(fault['input'])}: {problem}.", param)
