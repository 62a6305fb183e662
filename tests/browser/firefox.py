"""Starting the Firefox on PATH, which Playwright drives through WebDriver BiDi.

    pip install playwright==1.58.0    # 1.66 sends a command that Firefox 153 lacks
    GENX_TEST_BROWSER=firefox pytest tests/browser -k "not app and not notebook"

CI runs those that are marked `in_firefox_too`.
"""

import os
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from playwright.sync_api import sync_playwright

from tests.support import require_program

IS_CHOSEN = os.environ.get("GENX_TEST_BROWSER") == "firefox"

needs_emulation = pytest.mark.skipif(IS_CHOSEN, reason="Playwright has no dark system in Firefox")


@contextmanager
def firefox():
    program = require_program("firefox", "firefox-esr")
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=program,
            firefox_user_prefs={"browser.download.dir": folder, "browser.download.folderList": 2},
        )
        browser.download_folder = Path(folder)
        yield browser
        browser.close()


def move_download(browser, path):
    """Playwright hears of no download in Firefox, so wait for the file, and take it away."""
    for _ in range(300):
        files = [*browser.download_folder.iterdir()]
        # Until it is done, there is a part beside an empty file.
        if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size:
            return shutil.move(files[0], path)
        time.sleep(0.05)
    raise TimeoutError("Firefox saved no file.")
