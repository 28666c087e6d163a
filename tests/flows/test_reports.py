import shutil
from pathlib import Path

import pytest
from mlflow.utils.file_utils import local_file_uri_to_path

import olai
from olai.registry import runs, versions
from olai.registry.artifacts import artifact_uri
from olai.registry.runs import report_link
from olai.registry.versions import read_description
from olai.stack import servers
from olai.stack.servers import using
from tests.report.toy_reports import Parsed, marked_up_lines

SECTIONS = ["ranking", "why", "curves", "traits", "samples", "surprise", "cells"]


def artifact(run_id, name):
    return (Path(local_file_uri_to_path(artifact_uri(run_id))) / name).read_text("utf-8")


def test_a_run_leaves_a_report_and_cards_that_follow_the_verdicts(project):
    outcome = olai.run(project.recipe)

    report, parent = Parsed(artifact(outcome.run.run_id, "report.html")), project.runs()[0]
    assert set(SECTIONS) <= report.pieces.keys()
    assert all(f"{each.metrics['test_bits_per_byte']:.3f}" in report.text("ranking") for each in outcome.variants)
    assert "marks runs of" in report.text("samples")
    assert parent.info.run_name.endswith(", promoted")
    assert report_link(parent.info.run_id) in parent.data.tags[runs.DESCRIPTION_TAG]
    loser, winner = sorted(project.versions(), key=lambda version: version.number == outcome.champion)
    assert report_link(parent.info.run_id) in runs.read_tags(winner.run_id)[runs.DESCRIPTION_TAG]
    assert "**Passed.**" in artifact(winner.run_id, "card.md")
    assert read_description(winner).startswith(artifact(winner.run_id, "card.md"))
    assert "**Not judged.**" in read_description(loser)

    versions.describe_version(loser, f"{read_description(loser)}\n\nWe ship this one.")
    olai.promote(str(loser), force=True)
    assert "**Forced.**" in read_description(loser)
    assert read_description(loser).endswith("We ship this one.")


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = chromium.new_context(viewport={"width": 1440, "height": 900})
        context.route(lambda url: not url.startswith(("http://127.0.0.1:", "blob:")), lambda route: route.abort())
        context.set_default_timeout(90_000)
        yield context


@pytest.mark.slow
def test_the_card_and_the_report_render_whole_in_mlflow(project, home, browser):
    (source := project.folder / "<b>a_*b* @c.txt").write_text("\n".join(marked_up_lines(600)), "utf-8")
    outcome = olai.run(olai.load_recipe(project.recipe, [str(source)]))
    with using(servers.MLFLOW, home) as server:
        server.wait_until_ready()
        card = browser.new_page()
        card.goto(servers.with_login(servers.mlflow_page(f"models/{project.name}/versions/{outcome.champion}"), home))
        (named := card.get_by_text(f"Source: {source.name}, SHA-256")).wait_for()
        assert named.locator("b, em, a").count() == 0
        with browser.expect_page() as opened:
            card.get_by_role("link", name="Open the report").click()
        report = opened.value.frame_locator("iframe")
        report.locator("footer").wait_for()

        assert report.locator("section").evaluate_all("all => all.map(each => each.id)") == SECTIONS
        assert report.locator("polyline").bounding_box()["width"] > 100
        assert report.locator("img, script").count() == 0
        assert "</div></style><script>" in (text := report.locator("#surprise").inner_text())
        assert any("\u0b85" <= character <= "\u0bb9" for character in text)
        shade = report.locator("#surprise .text span").first.evaluate("each => getComputedStyle(each).background")
        assert shade.startswith("rgba(238, 104, 32")
        too_wide = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
        assert report.locator("html, .scrolls").evaluate_all(too_wide) == 0
        report.locator("summary").last.click()
        assert report.locator("details[open]").count() == 2
