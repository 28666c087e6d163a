import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from olai.serving.limits import MAX_BODY_BYTES, MAX_CHARACTERS, MAX_SAMPLES, MAX_TOKENS
from tests.serving.servers import ENDLESS, error_of, serving, soon

JSON = {"Content-Type": "application/json"}


@contextmanager
def sent(api, body, missing_bytes=0):
    """A request whose reply nobody reads."""
    content = json.dumps(body).encode()
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(content) + missing_bytes}"
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=30) as connection:
        connection.sendall(f"POST /v1/completions HTTP/1.1\r\n{head}\r\n\r\n".encode() + content)
        yield connection


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"n": MAX_SAMPLES + 1}, "n = 129"),
        ({"n": MAX_SAMPLES, "prompt": ["a", "b"]}, "256 samples"),
        ({"max_tokens": MAX_TOKENS + 1}, "4000"),
        ({"prompt": "a" * (MAX_CHARACTERS + 1)}, "20,000"),
        ({"prompt": ["a" * MAX_CHARACTERS, "b"]}, "20,001 characters"),
        ({"prompt": ["a", "b" * (MAX_CHARACTERS + 1)]}, "20,000"),
        ({"prompt": [1, 2]}, "not from this server's /tokenize"),
        ({"stop": ["a"] * 17}, "16 items"),
        ({"stop": ""}, "at least 1"),
        ({"n": True}, "valid integer"),
        ({"lenght": 5}, "lenght is not a parameter"),
        ({"label": "one"}, "takes no label"),
        ({"model": "kural", "prompt": "oak"}, "`raw`"),
    ],
)
def test_a_refusal_names_its_cause(api, body, said):
    message = error_of(api.complete(**body), 400)["message"]
    assert said in message
    assert len(message) < 300


@pytest.mark.parametrize("route", ["completions", "chat/completions", "score", "classify", "next", "describe"])
def test_no_malformed_body_is_a_server_error(api, route):
    text = "prompt" if route in ("completions", "next") else "text"
    members = [
        *(rf'"{key}": "\ud83d \udc80\u0000"' for key in (text, "model", "label", "stop", r"\ud800")),
        *(f'"{key}": {value}' for key in ("temperature", "seed", "top") for value in ("NaN", "1e999", "9" * 5000)),
        f'"{text}": {"[" * 900}{"]" * 900}',
    ]
    bodies = [f'{{"model": "kural", "{text}": "மலர்", {member}}}'.encode() for member in members]
    for body in [b"", b"{", b"[]", b"null", b"\xff\xfe{", b"[" * 100_000, *bodies]:
        response = api.post(f"/v1/{route}", content=body, headers=JSON)
        assert response.status_code == 200 or error_of(response, 400), body[:80]


def test_unknown_routes_and_methods_have_the_same_error_shape(api):
    error_of(api.post("/v1/embeddings", json={}), 404)
    error_of(api.get("/v1/completions"), 405)


def test_a_large_body_is_refused_before_it_is_sent(api):
    with sent(api, {}, missing_bytes=MAX_BODY_BYTES) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_large_body_of_no_stated_length_is_refused(api):
    error_of(api.post("/v1/score", content=iter([b" " * MAX_BODY_BYTES, b"{}"]), headers=JSON), 413)


def test_a_full_queue_gives_429_while_probes_still_answer(registry):
    with serving(registry.source, requests=2) as api:
        with sent(api, ENDLESS), sent(api, ENDLESS):
            soon(lambda: api.metric("olai_requests_in_progress") == 2)
            refused = api.complete()
            assert (error_of(refused, 429)["code"], refused.headers["Retry-After"]) == ("queue_full", "1")
            assert api.get("/health").is_success
        soon(lambda: api.complete().is_success)


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_stops_its_work(registry, stream):
    with serving(registry.source) as api:
        with sent(api, ENDLESS | {"stream": stream}):
            soon(lambda: api.metric("olai_batch_prompts_count"))
        soon(lambda: api.metric("olai_requests_total", status="499"))
        steps = api.metric("olai_batch_prompts_count")
        time.sleep(0.3)
        assert api.metric("olai_batch_prompts_count") <= steps + 1
        assert api.metric("olai_samples_total") == api.metric("olai_requests_in_progress") == 0


def test_a_client_that_stalls_loses_its_place(registry):
    with serving(registry.source, stall_seconds=0.2) as api:
        with sent(api, {}, missing_bytes=1) as connection:
            assert connection.recv(12) == b"HTTP/1.1 408"
        echoes = {"stream": True, "echo": True, "n": 128, "prompt": "\x01" * 15_000}  # more than sockets buffer
        with sent(api, {"model": "prose", "max_tokens": 50, **echoes}):
            soon(lambda: api.metric("olai_requests_total", status="499"))
            assert api.metric("olai_requests_in_progress") == 0


def test_a_large_request_holds_up_no_small_one(api):
    with sent(api, ENDLESS):
        soon(lambda: api.metric("olai_requests_in_progress"))
        assert api.complete(model="prose").is_success
        assert api.metric("olai_requests_in_progress") == 1


def test_memory_holds_a_fixed_number_of_versions_however_many_are_asked_for(registry, bundles, tmp_path):
    for number in range(40):
        (folder := tmp_path / str(number)).symlink_to(bundles["tuned"].path)
        registry.add("many", folder)
    models = [f"many/{number}" for number in range(1, 41)]
    with serving(registry.source, versions=3, eviction_seconds=30) as api, ThreadPoolExecutor(12) as pool:
        seen = list(pool.map(lambda model: (api.writer(model), api.metric("olai_loaded_versions")), models))
        registry.go_down()
        assert api.writer("toy") == "toy/1"  # it had left memory
    assert [writer for writer, _ in seen] == models
    assert max(loaded for _, loaded in seen) == 3


def test_a_version_in_use_is_never_pushed_out(registry):
    with serving(registry.source, versions=1, eviction_seconds=0.3) as api:
        with sent(api, ENDLESS):
            soon(lambda: api.metric("olai_batch_prompts_count"))
            assert error_of(api.complete(), 429)["code"] == "too_many_versions"
        soon(lambda: api.complete().is_success)


def test_smaller_requests_do_not_wait_for_large_ones_that_fill_the_batch(registry):
    large = {"model": "prose", "n": 64, "max_tokens": 4000, "stream": True}
    with serving(registry.source) as api, ExitStack() as stack:
        for _ in range(6):
            stack.enter_context(api.stream("POST", "/v1/completions", json=large))
        soon(lambda: api.metric("olai_batch_prompts_count") > 2)
        assert api.complete(model="prose", max_tokens=16).is_success
        assert api.complete(
            model="prose", prompt="oak " * 1100, max_tokens=16
        ).is_success  # too long for the quick lane
        assert api.metric("olai_samples_total") == 2
