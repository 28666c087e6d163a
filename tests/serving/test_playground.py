"""The playground and the documentation page, in a real browser."""

import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from olai.inference.sampler import SamplingBatch
from tests.serving.servers import ToyRegistry, serving, soon

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test if a script does, or if anything is asked of another host."""
    page, faults = browser.new_page(viewport={"width": 1240, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: (faults.append(route), route.abort()))
    yield page
    page.close()
    assert not faults


def choose(page, url, model):
    page.goto(url)
    page.select_option("#model", model)
    expect(page.locator(".facts").first).to_contain_text(f"{model}/")


def write(page, **fields):
    for name, value in fields.items():
        page.fill(f"#{name}", str(value))
    page.click("#write")
    expect(page.locator("#stop")).to_be_hidden()


def test_two_versions_write_side_by_side_from_one_seed(page, api, bundles):
    choose(page, api.url, "toy")
    page.check("#compare")
    write(page, prompt="ash ", seed=3)
    left, right = page.locator(".pane").all()
    for pane, variant in ((left, "tuned"), (right, "mixed")):
        expected = [sample.text for sample in bundles[variant].generate("ash ", n=2, seed=3)]
        assert pane.locator(".text").all_text_contents() == expected
    assert left.bounding_box()["y"] == right.bounding_box()["y"]
    expect(right.locator(".summary")).to_contain_text("toy/2 · seed 3")


def test_probabilities_follow_the_typing_and_a_click_takes_a_letter(page, api):
    choose(page, api.url, "toy")
    page.locator(".version").first.select_option("toy/2")
    page.locator("#prompt").press_sequentially("oak junip")
    expect(page.locator(".candidate .token").first).to_have_text("e")
    expect(page.locator(".words .chip").first).to_have_text("juniper")
    page.locator(".candidate").first.click()
    expect(page.locator("#prompt")).to_have_value("oak junipe")
    expect(page.locator(".candidate .token").first).to_have_text("r")


def test_text_streams_in_and_stop_ends_the_work(page, registry, monkeypatch):
    with serving(registry.source) as api:
        choose(page, api.url, "prose")
        monkeypatch.setattr(
            SamplingBatch, "step", lambda batch, step=SamplingBatch.step: (time.sleep(0.2), step(batch))[1]
        )
        page.fill("#length", "4000")
        page.click("#write")
        text = page.locator(".writing .text").first
        begun = soon(text.text_content)
        assert soon(lambda: (now := text.text_content()) != begun and now).startswith(begun)
        page.click("#stop")
        soon(lambda: api.metric("olai_requests_total", route="/v1/completions", status="499"))
        expect(page.locator(".writing")).to_have_count(0)


def test_a_kural_shows_its_scansion_and_fits_a_narrow_screen(page, api):
    page.set_viewport_size({"width": 340, "height": 700})
    choose(page, api.url, "kural")
    page.check("#compare")
    page.locator("#starts .chip").click()
    write(page, n=1, seed=0)
    sample = page.locator(".sample").first
    assert sample.locator(".foot .word").all_text_contents() == sample.locator(".text").inner_text().rstrip(".").split()
    expect(sample.locator(".foot")).to_have_count(7)
    expect(sample.locator(".badge.good")).to_have_text("✓ venpa")
    page.check("#raw")
    write(page)
    expect(sample.locator(".badge.bad")).to_be_visible()
    expect(sample.locator(".fault").first).to_contain_text("Shape")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_vowel_sign_is_never_shown_apart_from_its_consonant(page, api):
    choose(page, api.url, "kural")
    shown = page.evaluate("""async () => {
        const { SampleView, candidateView } = await import("./playground/views.js");
        const view = new SampleView("மல", null);
        view.add({ text: "மலை" });
        const candidate = candidateView({ text: "ை", probability: 1 }, "மல");
        return [...view.body.childNodes, candidate.firstChild].map((node) => node.textContent);
    }""")
    assert shown == ["ம", "லை", "லை"]


def test_markup_stays_text(page, bundles):
    registry = ToyRegistry()
    registry.add("<b>toy", bundles["labelled"].path, "champion")
    registry.add("kural", bundles["kural"].path, "champion")
    with serving(registry.source) as api:
        choose(page, api.url, "<b>toy")
        page.locator(".label").first.select_option("two")
        write(page, prompt=MARKUP)
        expect(page.locator(".text").first).to_contain_text(MARKUP)
        expect(page.locator("main b, main img")).to_have_count(0)
        choose(page, api.url, "kural")
        write(page, prompt="<b>")
        expect(page.locator(".error").first).to_contain_text("No kural starts")
        page.check("#raw")
        write(page, prompt=MARKUP)
        expect(page.locator(".foot").first).to_contain_text("<img")
        expect(page.locator("main b, main img")).to_have_count(0)


def test_the_page_asks_for_the_key(page, registry):
    with serving(registry.source, "sesame") as api:
        page.goto(api.url)
        page.fill("#key", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#wrong-key")).to_be_visible()
        page.fill("#key", "sesame")
        page.keyboard.press("Enter")
        expect(page.locator(".facts").first).to_contain_text("toy/1")
        write(page)
        expect(page.locator(".sample")).to_have_count(2)
        assert "sesame" not in page.url + page.content()


def test_the_page_follows_the_registry(page, bundles):
    registry = ToyRegistry()
    with serving(registry.source) as api:
        page.goto(api.url)
        expect(page.locator("#empty")).to_be_visible()
        for number, variant in enumerate(("tuned", "mixed"), 1):
            registry.add("toy", bundles[variant].path, "champion")
            expect(page.locator(".facts").first).to_contain_text(f"toy/{number} · {variant}")
        registry.go_down()
        expect(page.locator("#notice")).to_contain_text("not answering")
        write(page)
        expect(page.locator(".sample")).to_have_count(2)


def test_a_page_of_another_origin_cannot_use_the_api(page, registry):
    with serving(registry.source) as ours, serving(ToyRegistry().source) as other:
        page.goto(f"{other.url}/health")
        attempts = """(url) => Promise.allSettled([
            fetch(`${url}/v1/models/toy/3`, { mode: "no-cors" }),
            fetch(`${url}/v1/completions`, { method: "POST", body: '{"model": "toy"}', mode: "no-cors" }),
            fetch(`${url}/v1/completions`, { method: "POST", headers: { "Content-Type": "application/json" } }),
        ]).then(() => null)"""
        page.evaluate(attempts, ours.url)
        assert ours.metric("olai_requests_total", status="403") == 3


def test_the_documentation_needs_no_other_host(page, api):
    page.goto(f"{api.url}/docs")
    page.get_by_text("/v1/completions").first.click()
    expect(page.get_by_text("Continue a prompt")).to_be_visible()


def test_a_page_of_an_allowed_origin_can_call_the_server(page, api, registry):
    call = """url => fetch(url + "/v1/chat/completions", {
        method: "POST",
        headers: {"Content-Type": "application/json"},
        body: JSON.stringify({model: "toy", messages: [{role: "user", content: "oak"}]}),
    }).then(reply => reply.json()).then(reply => reply.model, () => "refused")"""
    page.goto(f"{api.url}/health")  # another port is another origin
    for origins, expected in (([api.url], "toy/1"), ([], "refused")):
        with serving(registry.source, origins=origins) as other:
            assert page.evaluate(call, other.url) == expected
