"""The system's Chromium, driven by Playwright. The variable CHROMIUM names one that is not on the PATH."""

import contextlib
import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_PATIENCE_MS = 45_000


@contextlib.contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()


class Tab:
    """A page in a profile of its own, and whatever went wrong in it."""

    def __init__(self, browser, **options):
        self.context = browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)
        self.context.set_default_timeout(_PATIENCE_MS)
        self.errors = []
        self.page = self.new_window()

    def new_window(self):
        """A further page with the same cookies."""
        page = self.context.new_page()
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("dialog", lambda dialog: (self.errors.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", self._check_host)
        return page

    def _check_host(self, request):
        if urlsplit(request.url).hostname != "127.0.0.1":
            self.errors.append(f"asked for {request.url}")

    def open(self, dashboard, path="/"):
        """Logs in by the link, at `path`."""
        query = dashboard.link.partition("?")[2]
        self.page.goto(f"{dashboard.url}{path}{'&' if '?' in path else '?'}{query}")
        return self.page

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def excuse_failed_requests(self):
        """Chromium itself logs each request that fails."""
        self.errors[:] = [error for error in self.errors if not error.startswith("Failed to load resource")]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
