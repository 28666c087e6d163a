import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.project import Project
from tests.stack_fixtures import olai_up, run_olai

PATIENCE_MS = 60_000


@pytest.mark.slow
def test_the_links_that_up_prints_show_the_run(home, tmp_path):
    project = Project.create(tmp_path / "project")
    run_olai("run", project.recipe)
    with olai_up(home) as links, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def shown(locator):
            expect(locator.first).to_be_visible(timeout=PATIENCE_MS)
            return locator.first

        page.goto(links["mlflow"])
        shown(page.get_by_role("link", name="mixed", exact=True))
        shown(page.get_by_role("link", name="tuned", exact=True)).click()
        shown(page.get_by_role("tab", name="Model metrics")).click()
        shown(page.get_by_text("curve/train_loss"))

        page.goto(links["prefect"])
        shown(page.get_by_role("link", name=project.name)).click()
        shown(page.locator("canvas"))
        shown(page.get_by_text(f"{project.name}/1 is tuned"))
