"""Starting the Firefox on PATH, which Playwright drives through WebDriver BiDi."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import require_program


@contextmanager
def firefox():
    program = require_program("firefox", "firefox-esr")
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(channel="moz-firefox", executable_path=program)
        yield browser
        browser.close()
