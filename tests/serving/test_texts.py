from dataclasses import asdict

from tests.serving.servers import error_of


def test_a_score_is_the_bundles(api, bundles):
    reply, score = api.post("/v1/score", json={"model": "toy/2", "text": "ash élm"}), bundles["mixed"].score("ash élm")
    rates = {"bits_per_byte": score.bits_per_byte, "bits_per_char": score.bits_per_char}
    rates["lines"] = [{"text": "ash élm", **score.row()}]
    assert reply.json() == {"model": "toy/2", "bits": score.bits, **rates}


def test_next_tokens_are_the_bundles(api, bundles):
    reply = api.post("/v1/next", json={"model": "toy/2", "prompt": "ash junip", "top": 3}).json()
    assert reply == {"model": "toy/2", **asdict(bundles["mixed"].complete("ash junip", 3))}
    assert (reply["candidates"][0]["text"], reply["words"][0]["text"]) == ("e", "juniper")


def test_a_kural_is_described_foot_by_foot(api):
    text = api.complete(model="kural", seed=0, max_tokens=200).json()["choices"][0]["text"]
    whole, broken = (api.post("/v1/describe", json={"model": "kural", "text": t}).json() for t in (text, "மலர் oak"))
    assert ([part["line"] for part in whole["parts"]], whole["faults"]) == ([1, 1, 1, 1, 2, 2, 2], [])
    assert "not Tamil" in broken["parts"][1]["fault"]


def test_a_version_without_a_form_describes_nothing(api):
    assert "no form" in error_of(api.post("/v1/describe", json={"model": "toy", "text": "oak"}), 400)["message"]


def test_metrics_count_requests_and_tokens(api):
    def counts():
        refused = api.metric("olai_requests_total", route="/v1/completions", status="404")
        return api.metric("olai_generated_tokens_total", model="prose"), refused

    tokens, refused = counts()
    api.complete(model="prose", n=2, max_tokens=7)
    api.complete(model="made-up")
    api.get("/made-up")
    assert counts() == (tokens + 14, refused + 1)
    assert "made-up" not in api.get("/metrics").text


def test_a_list_is_scored_and_classified_in_order(api, bundles):
    bundle, body = bundles["labelled"], {"model": "toy/3", "text": ["oak", "", "elm fern"]}
    scored = api.post("/v1/score", json=body | {"label": "two"}).json()
    expected = bundle.score_each(body["text"], "two")
    assert scored["lines"] == [{"text": text, **own.row()} for text, own in zip(body["text"], expected, strict=True)]
    assert scored["bits"] == sum(own.bits for own in expected)
    classified = api.post("/v1/classify", json=body).json()["lines"]
    assert [row["labels"] for row in classified] == [own.row()["labels"] for own in bundle.classify(zip(body["text"]))]
    for route in ("/v1/score", "/v1/classify"):
        assert "over the limit" in error_of(api.post(route, json=body | {"text": ["x" * 2001] * 100}), 400)["message"]
