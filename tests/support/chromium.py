"""Debian's Chromium, for Playwright."""

import shutil
from contextlib import contextmanager

QUIET = ("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking")
QUIET += ("--disable-component-update", "--disable-sync")


@contextmanager
def launched_chromium():
    from playwright.sync_api import sync_playwright

    assert shutil.which("chromium"), "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
