"""Chat clients and evaluation harnesses, as they come, against the server."""

import json
import math
import os
import subprocess
import sys

import openai
import pytest
from langchain_openai import ChatOpenAI
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from olai.serving.routes.tokens import START
from tests.serving.servers import error_of, serving
from tests.stack_fixtures import call_olai
from tests.toys import toy_bundle, toy_lines, toy_recipe

pytestmark = pytest.mark.filterwarnings("ignore:deprecated")

MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "elm"},
    {"role": "assistant", "content": None},
    {"role": "user", "content": [{"type": "text", "text": "oak "}, {"type": "text", "text": "pi"}]},
]


def test_chat_continues_the_last_user_message_streamed_or_not(client, bundles):
    expected = [sample.completion for sample in bundles["prose"].generate("oak pi", n=2, seed=1, length=200)]
    options = {"model": "prose", "messages": MESSAGES, "n": 2, "seed": 1, "max_completion_tokens": 200}
    reply = client.chat.completions.create(**options)
    assert [choice.message.content for choice in reply.choices] == expected
    with client.chat.completions.stream(**options, stream_options={"include_usage": True}) as stream:
        joined = stream.until_done().current_completion_snapshot
    assert [(c.message.role, c.message.content) for c in joined.choices] == [("assistant", each) for each in expected]
    assert joined.usage == reply.usage


def test_chat_replies_pass_the_clients_own_validation(api):
    body = {"model": "toy", "messages": MESSAGES, "max_tokens": 20}
    ChatCompletion.model_validate(api.post("/v1/chat/completions", json=body).json(), strict=True)
    *chunks, last = api.post("/v1/chat/completions", json=body | {"stream": True}).text.strip().split("\n\n")
    assert [
        ChatCompletionChunk.model_validate_json(each[6:], strict=True) for each in chunks
    ] and last == "data: [DONE]"


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"messages": MESSAGES[:1]}, "No message is from the user"),
        ({"messages": [{"role": "user", "content": "x" * 20_001}]}, "over the limit"),
        ({"tools": [{"type": "function"}]}, "olai does not have this setting"),
    ],
)
def test_what_chat_cannot_do_is_refused(api, more, words):
    reply = api.post("/v1/chat/completions", json={"model": "toy", "messages": MESSAGES} | more)
    assert words in error_of(reply, 400)["message"]


def test_langchains_chat_class_works(api, bundles):
    direct = openai.DefaultHttpxClient(trust_env=False)
    model = ChatOpenAI(model="toy", base_url=f"{api.url}/v1", api_key="unused", seed=5, http_client=direct)
    expected = bundles["tuned"].generate("oak", seed=5)[0].completion
    assert model.invoke([("system", "Be brief."), ("human", "oak")]).content == expected
    assert "".join(chunk.content for chunk in model.stream("oak")) == expected


def test_an_echo_of_nothing_new_has_the_logprobs_of_the_score(client, bundles):
    prompts = ["oak pine é", "no couplet starts so"]
    reply = client.completions.create(model="kural", prompt=prompts, echo=True, max_tokens=0, logprobs=2)
    for prompt, choice in zip(prompts, reply.choices, strict=True):
        assert choice.text == "".join(choice.logprobs.tokens) == prompt
        assert choice.logprobs.text_offset == list(range(len(prompt)))
        assert -sum(choice.logprobs.token_logprobs) / math.log(2) == pytest.approx(bundles["kural"].score(prompt).bits)


def test_token_numbers_are_the_servers_own_or_refused(api):
    numbers = api.post("/tokenize", json={"prompt": f"{START}oak\r\n"}).json()["tokens"]
    assert api.post("/detokenize", json={"tokens": numbers}).json()["prompt"] == f"{START}oak\n"
    for prompt in (numbers, [numbers], f"{START}oak\n"):
        found = api.complete(prompt=prompt, echo=True, max_tokens=1, logprobs=1).json()["choices"][0]["logprobs"]
        assert found["tokens"][:-1] == ["", *"oak\n"] and found["token_logprobs"][0] is None
    assert "not from this server" in error_of(api.complete(prompt=[464, 3290]), 400)["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_costly_pattern_is_refused_and_a_grammar_is_never_a_path(api, tmp_path, stream):
    reply = api.complete(pattern=r"(((\w{1,100}){1,100}){1,100}){1,100}\w{200}", max_tokens=300, stream=stream)
    assert "too costly" in reply.text and (stream or reply.status_code == 400)
    (file := tmp_path / "own.lark").write_text('start: "oak"')
    assert "cannot be used" in error_of(api.complete(grammar=str(file)), 400)["message"]
    assert "oak" in api.complete(grammar=file.read_text(), raw=True, stream=stream).text


def test_unique_samples_come_over_http(api, bundles):
    options = {"pattern": "k[a-z]{2}", "unique": True, "n": 30, "seed": 1}
    expected = [sample.text for sample in bundles["tuned"].generate(**options, length=20)]
    assert [choice["text"] for choice in api.complete(**options).json()["choices"]] == expected


@pytest.mark.slow
@pytest.mark.parametrize(("more", "batch_size"), [("", "1"), (",tokenized_requests=False", "4")])
def test_lm_eval_agrees_with_olai_score(registry, tmp_path, more, batch_size):
    variants = {"tuned": {"network": {"units": 8}, "tokenizer": {"kind": "bpe"}}, "mixed": {"mix": {"of": "tuned"}}}
    bundle = toy_bundle(tmp_path, toy_recipe(tmp_path, variants=variants), "mixed")
    registry.add("pieces", bundle.path, "champion")
    rows = [{"text": f"{line} é", "start": "oak juni", "choices": ["pxr", "per"]} for line in toy_lines(8, seed=3)]
    (data := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    shared = {"dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(data)}}, "test_split": "test"}
    tasks = {
        "bits": {"output_type": "loglikelihood_rolling", "doc_to_text": "", "doc_to_target": "text"},
        "choice": {
            "output_type": "multiple_choice",
            "doc_to_text": "start",
            "doc_to_target": 1,
            "doc_to_choice": "choices",
        },
        "writing": {"output_type": "generate_until", "doc_to_text": "start", "doc_to_target": "per"},
    }
    tasks["writing"]["generation_kwargs"] = {"until": [" "], "raw": True}
    for name, task in tasks.items():
        (tmp_path / f"{name}.yaml").write_text(json.dumps({"task": name, "target_delimiter": "", **shared, **task}))
    offline = {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "no_proxy": "*"}
    with serving(registry.source) as api:
        model = [
            "--model",
            "local-completions",
            "--model_args",
            f"model=pieces,base_url={api.url}/v1/completions{more}",
        ]
        where = [
            "--batch_size",
            batch_size,
            "--tasks",
            ",".join(tasks),
            "--include_path",
            tmp_path,
            "--output_path",
            tmp_path / "out",
        ]
        subprocess.run(
            [sys.executable, "-m", "lm_eval", *model, *where], env=os.environ | offline, cwd=tmp_path, check=True
        )
    (file,) = (tmp_path / "out").rglob("results*.json")
    results, own = json.loads(file.read_text())["results"], call_olai("score", bundle.path, data, "--json")
    assert results["bits"]["bits_per_byte,none"] == pytest.approx(own["bits_per_byte"], rel=1e-4)
    assert results["choice"]["acc,none"] == results["writing"]["exact_match,none"] == 1
