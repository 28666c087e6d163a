"""The official client against the server, and the server's shapes against that client's own types."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from openai.types import Completion, ErrorObject, Model
from openai.types.completion_create_params import CompletionCreateParamsStreaming
from openai.types.model_list_params import ModelListParams

from olai.inference.job import SamplingJob
from olai.serving.routes.requests import CompletionRequest, Paging
from tests.serving.servers import ENDLESS, error_of

# The client says so of `completions.create`, since OpenAI has retired its own models for that route.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated")


def texts_of(stream):
    texts, reasons = {}, {}
    for choice in (choice for chunk in stream for choice in chunk.choices):
        assert not reasons.get(choice.index)
        texts[choice.index] = texts.get(choice.index, "") + choice.text
        reasons[choice.index] = choice.finish_reason
    return [(texts[index], reasons[index]) for index in sorted(texts)]


def test_every_parameter_of_the_client_is_known():
    assert CompletionCreateParamsStreaming.__annotations__.keys() <= CompletionRequest.model_fields.keys()
    assert ModelListParams.__annotations__.keys() == Paging.model_fields.keys()


def test_replies_pass_the_clients_own_validation(api):
    Completion.model_validate(api.complete(n=2).json(), strict=True)
    Model.model_validate(api.get("/v1/models").json()["data"][0], strict=True)
    ErrorObject.model_validate(api.complete(n=0).json()["error"], strict=True)


@pytest.mark.parametrize(
    ("model", "version", "variant"),
    [("toy", "toy/1", "tuned"), ("toy@challenger", "toy/2", "mixed"), ("toy/3", "toy/3", "labelled")],
)
def test_a_reply_names_its_version_and_has_that_bundles_text(client, bundles, model, version, variant):
    reply = client.completions.create(model=model, prompt="ash ", n=3, seed=4, max_tokens=30, temperature=0.9)
    samples = bundles[variant].generate("ash ", n=3, seed=4, length=30, temperature=0.9)
    assert reply.model == version
    assert texts_of([reply]) == [(sample.completion, sample.finish) for sample in samples]
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (4, sum(sample.tokens for sample in samples))


@pytest.mark.parametrize("extra", [{}, {"echo": True}, {"stop": ["zz", "e a"]}])
def test_a_stream_adds_up_to_the_whole_reply(client, extra):
    request = {"model": "prose", "prompt": ["oak", "elm "], "n": 2, "seed": 1, "max_tokens": 300, **extra}
    chunks = list(client.completions.create(**request, stream=True, stream_options={"include_usage": True}))
    whole = client.completions.create(**request)
    assert len(chunks) > 8
    assert texts_of(chunks) == texts_of([whole])
    assert (chunks[-1].choices, chunks[-1].usage, chunks[0].usage) == ([], whole.usage, None)
    assert len({(chunk.id, chunk.model) for chunk in chunks}) == 1


def test_choices_go_prompt_by_prompt(client):
    reply = client.completions.create(model="prose", prompt=["oak", "elm"], n=2, echo=True, max_tokens=5)
    assert [(choice.index, choice.text[:3]) for choice in reply.choices] == list(
        enumerate(["oak", "oak", "elm", "elm"])
    )


def test_stop_ends_the_text_before_the_string(client):
    request = {"model": "prose", "prompt": None, "seed": 2, "max_tokens": 80}
    ((text, reason),) = texts_of([client.completions.create(**request)])
    stop = text[40:43]
    assert reason == "length"
    assert texts_of([client.completions.create(**request, stop=stop)]) == [(text[: text.index(stop)], "stop")]


def test_a_seed_gives_one_text_whatever_else_is_in_the_batch(api, bundles):
    def text(seed):
        return api.complete(model="prose", seed=seed, max_tokens=100).json()["choices"][0]["text"]

    alone = api.metric("olai_batch_prompts_bucket", le="1.0") - api.metric("olai_batch_prompts_count")
    with api.stream("POST", "/v1/completions", json=ENDLESS | {"stream": True}), ThreadPoolExecutor(8) as pool:
        served = list(pool.map(text, range(16)))
    assert served == [bundles["prose"].generate(seed=seed, length=100)[0].completion for seed in range(16)]
    assert api.metric("olai_batch_prompts_bucket", le="1.0") - api.metric("olai_batch_prompts_count") < alone


def test_olais_own_settings_go_in_the_extra_body(client, bundles):
    own = {"label": "two", "top_k": 3, "raw": True}
    reply = client.completions.create(model="toy/3", prompt="", seed=0, extra_body=own)
    assert reply.choices[0].text == bundles["labelled"].generate(seed=0, **own)[0].completion


def test_a_top_p_of_zero_takes_the_likeliest_token(api):
    assert api.complete(top_p=0).json()["choices"] == api.complete(temperature=0).json()["choices"]


def test_settings_that_olai_lacks_pass_only_if_they_change_nothing(api):
    neutral = {"best_of": 2, "frequency_penalty": 0, "presence_penalty": 0.0, "logit_bias": {}, "logprobs": None}
    assert api.complete(n=2, suffix="", user="me", **neutral).status_code == 200
    for name, value in {"best_of": 3, "presence_penalty": 0.5, "logit_bias": {"1": 1}, "suffix": "."}.items():
        assert error_of(api.complete(**{name: value}), 400)["param"] == name


def test_a_sample_out_of_form_never_looks_like_one_that_ended_well(api):
    good, cut, short = (
        api.complete(model="kural", seed=0, **extra).json()["choices"][0]
        for extra in ({"max_tokens": 200}, {"max_tokens": 200, "stop": " "}, {"max_tokens": 3})
    )
    assert (good["finish_reason"], good["problem"]) == ("stop", None)
    assert (cut["finish_reason"], short["finish_reason"]) == ("content_filter", "length")
    assert cut["problem"] and short["problem"]


def test_errors_become_the_clients_exceptions(client):
    with pytest.raises(openai.NotFoundError) as missing:
        client.completions.create(model="toy/9", prompt="")
    with pytest.raises(openai.BadRequestError) as bad:
        client.completions.create(model="toy", prompt="", temperature=-1, stream=True)
    assert (missing.value.code, missing.value.param, bad.value.param) == ("model_not_found", "model", "temperature")


def test_a_batch_that_fails_tells_its_clients_and_the_next_one_works(api, client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SamplingJob, "samples", property(lambda job: 1 / 0))
        assert error_of(api.complete(), 500)["type"] == "server_error"
    with monkeypatch.context() as patch:
        patch.setattr("olai.inference.sampler.SamplingBatch.step", lambda batch: 1 / 0)
        with pytest.raises(openai.APIError, match="server failed"):
            list(client.completions.create(model="toy", prompt="", stream=True))
    assert client.completions.create(model="toy", prompt="").choices


def test_no_character_of_a_text_can_split_an_event(api):
    prompt = "a\u2028b\x85c\u2029\n\ndata: [DONE]\x0b\x1c"
    lines = api.complete(prompt=prompt, echo=True, stream=True).text.splitlines()
    assert json.loads(lines[0].removeprefix("data: "))["choices"][0]["text"].startswith(prompt)
    assert lines[-2:] == ["data: [DONE]", ""]


def test_models_are_listed_page_by_page(client):
    newest_first = ["toy@challenger", "toy", "prose", "kural"]
    assert [model.id for model in client.models.list()] == newest_first
    assert [model.id for model in client.models.list(limit=1, order="asc")] == newest_first[::-1]
    assert len(client.models.list(limit=3).data) == 3
    with pytest.raises(openai.BadRequestError):
        client.models.list(after="gone")


def test_a_model_is_retrieved_by_any_form(client):
    assert client.models.retrieve("toy@challenger").version == "toy/2"
    assert client.models.retrieve("toy/3").labels == ["one", "two"]
