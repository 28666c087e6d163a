"""Schemathesis against the server's own OpenAPI schema."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import CHECKS, load_all_checks

from olai.serving.app import create_app
from tests.serving.servers import ToyRegistry

SCHEMA = schemathesis.openapi.from_dict(create_app(ToyRegistry().source).openapi())
OPERATIONS = [found.ok() for found in SCHEMA.get_all_operations()]
MODELS = ["toy", "toy@challenger", "toy/3", "kural"]
HELD = ["not_a_server_error", "status_code_conformance", "content_type_conformance", "response_schema_conformance"]


@pytest.mark.slow
@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_no_request_breaks_the_server_or_its_schema(api, operation, data, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    load_all_checks()
    checks = CHECKS.get_by_names(HELD)
    case = data.draw(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
    case.call_and_validate(base_url=api.url, checks=checks)
    if isinstance(case.body, dict):  # a made-up name stops at the 404, short of the sampler
        case.body = case.body | {"model": data.draw(st.sampled_from(MODELS))}
        case.call_and_validate(base_url=api.url, checks=checks)
