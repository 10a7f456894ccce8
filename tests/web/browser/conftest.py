from contextlib import contextmanager

import pytest

from tests.web.browser.chromium import KeyboardTab, Tab, chromium


@pytest.fixture(scope="module")
def browser(servers):
    """Not for the whole session: Playwright's event loop would be in later async tests' way."""
    with chromium() as launched:
        yield launched


@contextmanager
def opened(browser, width):
    """Fails the test on an uncaught error, or on anything that the page's policy had to block."""
    faults, window = [], {"width": width, "height": 800}
    clipboard = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport=window, permissions=clipboard) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []


@pytest.fixture
def tab(browser):
    with opened(browser, 1280) as page:
        yield Tab(page)


@pytest.fixture(params=[(Tab, 1280), (KeyboardTab, 360)], ids=["mouse", "keyboard-narrow"])
def any_tab(browser, request):
    kind, width = request.param
    with opened(browser, width) as page:
        yield kind(page)
