import pytest

from support.browser import Tab, chromium
from support.dashboard import api, client, dashboard, stranger  # noqa: F401


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """A page that fails its test if it logs an error, or asks another host for anything."""
    with Tab(browser) as opened:
        yield opened
    assert opened.errors == []
