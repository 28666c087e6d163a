import httpx
import openai
import pytest

from olai.schemas.errors import OlaiError
from olai.serving.app import create_app, listen
from olai.serving.middleware import check_exposure
from tests.serving.conftest import official_client
from tests.serving.servers import Api, error_of, serving

BODY = b'{"model": "toy"}'
JSON = {"Content-Type": "application/json"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_any_address_but_loopback_needs_a_key(host):
    with pytest.raises(OlaiError, match="OLAI_API_KEY"):
        check_exposure(host, None)
    check_exposure(host, "a-key")


def test_a_key_that_no_client_could_send_is_refused_unseen():
    with pytest.raises(OlaiError, match="printable ASCII") as refusal:
        check_exposure("127.0.0.1", "clé-secrète")
    assert "secr" not in str(refusal.value)


def test_a_taken_port_is_a_plain_error():
    with listen("127.0.0.1", 0, None) as taken, pytest.raises(OlaiError, match="another --host or --port"):
        listen("127.0.0.1", taken.getsockname()[1], None)


def test_with_a_key_only_pages_and_probes_are_open(registry):
    with serving(registry.source, "sesame") as api, Api(api.url) as stranger:
        for path, methods in api.get("/openapi.json").json()["paths"].items():
            for method, operation in methods.items():
                status = stranger.request(method, path).status_code
                assert status == (200 if operation.get("security") == [] else 401), path
        assert all(stranger.get(path).is_success for path in ("/", "/playground/page.js", "/docs"))
        assert stranger.get("/playground/%2e%2e/access.py").status_code == 404
        for wrong in (b"Bearer sesam", b"Basic sesame", b"Bearer \xff", b"Bearer"):
            assert stranger.get("/v1/models", headers={"Authorization": wrong}).status_code == 401
        with pytest.raises(openai.AuthenticationError):
            official_client(api.url, "wrong").models.list()
        assert official_client(api.url, "sesame").models.retrieve("toy").version == "toy/1"
        assert api.get("/v1/models", headers={"Host": "models:8000"}).is_success


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (JSON | {"Host": "localhost:8000", "Origin": "http://localhost:8000"}, 200),
        ({"Content-Type": "Application/JSON; charset=utf-8", "Host": "[::1]:8000"}, 200),
        (JSON | {"Host": "rebound.example"}, 403),
        (JSON | {"Host": "127.0.0.1.example"}, 403),
        (JSON | {"Host": "[::1"}, 403),
        (JSON | {"Origin": "http://127.0.0.1:1"}, 403),
        (JSON | {"Origin": "null"}, 403),
        (JSON | {"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({}, 415),
    ],
)
def test_without_a_key_no_page_of_another_origin_gets_in(api, headers, status):
    response = api.post("/v1/completions", content=BODY, headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("form", ["{}", "./{}", "file://{}", "runs:/{}"])
def test_a_model_is_never_a_path(api, bundles, form):
    assert error_of(api.complete(model=form.format(bundles["tuned"].path)), 404)["code"] == "model_not_found"


def test_no_secret_of_the_registrys_reaches_a_reply_or_the_log(registry, caplog):
    registry.fault = httpx.InvalidURL("http://me:hunter2@mlflow")
    with serving(registry.source, ready=False) as api:
        replies = [api.complete(), api.get("/v1/models"), api.get("/ready")]
    assert [reply.status_code for reply in replies] == [503] * 3
    assert "InvalidURL" in caplog.text
    assert "hunter2" not in caplog.text + "".join(reply.text for reply in replies)


@pytest.mark.parametrize("key", [None, "secret"])
def test_only_an_allowed_origin_passes_a_preflight_and_reads_replies(registry, key):
    with serving(registry.source, key, origins=["HTTPS://Own.example:443/page"]) as api:
        for origin, allowed in (("https://own.example", True), ("http://own.example", False), ("null", False)):
            headers = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
            asked = headers | {"Access-Control-Request-Method": "POST", "Authorization": ""}
            assert api.options("/v1/completions", headers=asked).is_success == allowed
            reply = api.post("/v1/completions", json={"model": "toy"}, headers=headers)
            assert reply.headers.get("access-control-allow-origin") == (origin if allowed else None)
            assert reply.is_success == bool(allowed or key)


@pytest.mark.parametrize("url", ["*", "null", "localhost:5173", "https://*.example", "http://host:port"])
def test_an_allowed_origin_is_one_origin(registry, url):
    with pytest.raises(OlaiError, match="names no one origin"):
        create_app(registry.source, allowed=[url])
