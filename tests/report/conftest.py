import shutil

import pytest
from playwright.sync_api import sync_playwright

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the session: Playwright's event loop must end before other tests run their own.
@pytest.fixture(scope="module")
def browser():
    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None
    )
    if program is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Open a page and wait for its charts. Any error or outside request fails the test."""
    context, problems = browser.new_context(), []
    context.set_default_timeout(90_000)

    def open_page(path, width=1280, now=None):
        def check_request(request):
            if not request.url.startswith((path.parent.as_uri(), "data:", "blob:")):
                problems.append(request.url)

        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 1000})
        page.on("request", check_request)
        page.on("console", lambda m: m.type == "error" and problems.append(m.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        if now:
            page.clock.set_system_time(now)
        page.goto(path.as_uri())
        page.locator("body[data-drawn=yes]").wait_for()
        assert not problems
        return page

    yield open_page
    context.close()
    assert not problems
