"""The system's Chromium. Playwright only drives it, and downloads no browser."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "there is no chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-lcd-text"])
