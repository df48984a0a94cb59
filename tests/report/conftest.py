import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.fixture
def visit(browser, tmp_path):
    page, events = browser.new_page(viewport={"width": 360, "height": 700}, has_touch=True), []
    for event in ("request", "pageerror", "dialog", "console"):
        page.on(event, lambda what: events.append(getattr(what, "url", str(what))))

    def go(result):
        result.to_html(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        return page

    yield go
    page.close()
    assert [event for event in events if not event.startswith(("file:", "data:"))] == []


@pytest.fixture
def saved():
    """The text of the file that a link downloads."""

    def download(page, link):
        with page.expect_download() as started:
            link.click()
        return started.value.path().read_text("utf-8-sig")

    return download
