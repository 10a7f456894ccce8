"""The console in Chromium, as its user meets it."""

import os
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import wait_for

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "these tests need chromium on the PATH, or its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


class Tab:
    def __init__(self, page):
        self.page = page
        self.editor = page.get_by_role("textbox", name="Query")
        self.result = page.get_by_role("region", name="Result")
        self.inspector = page.get_by_role("complementary", name="Object")
        self.dialog = page.get_by_role("dialog")
        self.alert = page.get_by_role("alert")
        self.nodes = page.locator(".node")
        self.rows = page.locator("tr[aria-rowindex]")

    def open(self, console, namespace=None):
        self.page.goto(console.link)
        if namespace:
            self.choose("Namespace", namespace)
        return self

    def run(self, query):
        # Typing over a selection would have Chromium try an inline style, which the policy blocks.
        self.editor.press("ControlOrMeta+a")
        self.editor.press("Backspace")
        self.page.keyboard.insert_text(query)
        self.editor.press("ControlOrMeta+Enter")

    def click(self, name, role="button"):
        """By the first words of its name."""
        start = re.escape(name).replace("/", r"\/")
        self.use(self.page.get_by_role(role, name=re.compile(rf"^{start}\b")))

    def use(self, control):
        control.click()

    def choose(self, label, value):
        self.page.get_by_role("combobox", name=label).select_option(value)

    def download(self, name):
        with self.page.expect_download() as download:
            self.click(name)
        return download.value.suggested_filename, download.value.path().read_bytes()

    def show(self, tab):
        self.click(tab, "tab")

    def column(self, n):
        return self.rows.locator(f"td:nth-child({n})")

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    @contextmanager
    def briefly_shows(self, text):
        """For a message that goes by itself, which a busy machine could miss between two looks.

        One that is left from before does not count.
        """
        watch = """text => {
            const shows = () => document.body.innerText.includes(text);
            const seen = { isOld: shows() };
            new MutationObserver(() => {
                seen.isOld &&= shows();
                seen.it ||= shows() && !seen.isOld;
            }).observe(document.body, { subtree: true, childList: true, characterData: true });
            return seen;
        }"""
        seen = self.page.evaluate_handle(watch, text)
        yield
        wait_for(lambda: seen.evaluate("seen => seen.it"), 30)


class KeyboardTab(Tab):
    """Has no mouse. It tabs to each control, which must then be within the window."""

    def reach(self, control):
        expect(control).to_be_visible()
        for _ in range(200):
            if control.evaluate("each => each === document.activeElement"):
                expect(control).to_be_in_viewport()
                assert self.page.evaluate("document.body.scrollWidth <= innerWidth")
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never gets to {control}")

    def use(self, control):
        self.reach(control)
        self.page.keyboard.press("Enter")

    def run(self, query):
        self.reach(self.editor)
        super().run(query)

    def choose(self, label, value):
        control = self.page.get_by_role("combobox", name=label)
        expect(control.get_by_role("option", name=value).first).to_be_attached()
        self.reach(control)
        self.page.keyboard.type(value) if value else self.page.keyboard.press("Home")
        expect(control).to_have_value(value)
