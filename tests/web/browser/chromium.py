"""The console in Chromium, as its user meets it."""

import os
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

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
            self.page.get_by_role("combobox", name="Namespace").select_option(namespace)
        return self

    def run(self, query):
        # Typing over a selection would have Chromium try an inline style, which the policy blocks.
        self.editor.press("ControlOrMeta+a")
        self.editor.press("Backspace")
        self.page.keyboard.insert_text(query)
        self.editor.press("ControlOrMeta+Enter")

    def click(self, name, role="button"):
        """By the first words of its name."""
        self.page.get_by_role(role, name=re.compile(rf"^{re.escape(name)}\b")).click()

    def show(self, tab):
        self.click(tab, "tab")

    def column(self, n):
        return self.rows.locator(f"td:nth-child({n})")

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()
