"""Starting the Firefox on PATH, which Playwright drives through WebDriver BiDi.

    pip install playwright==1.58.0    # 1.66 sends a command that Firefox 153 lacks
    GENX_TEST_BROWSER=firefox pytest tests/browser -k "not app and not notebook"

The two tests that need Playwright to see a download or to emulate a dark system fail there.
"""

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
