import json
import random
import time

import openai
import pytest

from olai.inference.sampler import SamplingBatch
from tests.serving.servers import ENDLESS, ToyRegistry, serving
from tests.toys import toy_bundle, toy_lines, toy_recipe

TAMIL = ["மலர்", "கடல்", "வானம்", "நிலவு", "பாடல்", "மழை", "காற்று", "அருவி", "தென்றல்"]


@pytest.fixture(autouse=True)
def _endless_requests_last(monkeypatch):
    """A toy network writes all of `ENDLESS` in a second, which a busy machine may take to send the next request."""

    def step(batch, real=SamplingBatch.step):
        time.sleep(0.05 * any(job.length == ENDLESS["max_tokens"] and not job.done for job in batch._jobs))
        return real(batch)

    monkeypatch.setattr(SamplingBatch, "step", step)


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    """`prose` never ends by itself. `kural` has learnt nothing but Tamil letters, so the form does all the work."""
    folder = tmp_path_factory.mktemp("served")
    labelled = {"tuned": {"network": {"units": 16, "structure": "one-to-many"}}}
    recipes = {
        "prose": toy_recipe(folder / "prose", toy_lines(3000), layout="running"),
        "labelled": toy_recipe(folder / "labelled", variants=labelled),
        "kural": kural_recipe(folder / "kural"),
    }
    made = {name: toy_bundle(folder / name, recipe) for name, recipe in recipes.items()}
    return made | {variant: toy_bundle(folder, variant=variant) for variant in ("tuned", "mixed")}


def kural_recipe(folder):
    chance, file = random.Random(0), folder.with_suffix(".json")
    couplets = ["\n".join(" ".join(chance.choices(TAMIL, k=feet)) for feet in (4, 3)) for _ in range(300)]
    file.write_text(json.dumps([{"text": couplet} for couplet in couplets]))
    sampling = {"form": "kural", "length": 200, "prompts": ["மலர்"]}
    return toy_recipe(folder, corpus={"kind": "poems", "sources": [str(file)]}, sampling=sampling)


def stocked(bundles):
    registry = ToyRegistry()
    registry.add("toy", bundles["tuned"].path, "champion")
    registry.add("toy", bundles["mixed"].path, "challenger")
    registry.add("toy", bundles["labelled"].path)
    registry.add("prose", bundles["prose"].path, "champion")
    registry.add("kural", bundles["kural"].path, "champion")
    return registry


@pytest.fixture
def registry(bundles):
    return stocked(bundles)


@pytest.fixture(scope="session")
def api(bundles):
    """One server for the tests that change nothing."""
    with serving(stocked(bundles).source, poll_seconds=1) as api:
        yield api


@pytest.fixture(scope="session")
def client(api):
    with official_client(api.url) as client:
        yield client


def official_client(url, key="unused"):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0, http_client=direct)
