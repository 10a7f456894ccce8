import pytest

from tests.web.browser.chromium import Tab, chromium


@pytest.fixture(scope="module")
def browser(servers):
    """Not for the whole session: Playwright's event loop would be in later async tests' way."""
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """Fails the test on an uncaught error, or on anything that the page's policy had to block."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield Tab(page)
    assert faults == []
