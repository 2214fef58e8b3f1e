import httpx
import pytest

from support.browser import Tab, chromium
from tagwire_broker import Client
from tagwire_dashboard import Dashboard


@pytest.fixture(scope="module")
def dashboard(cluster):
    with Dashboard(cluster.address, cluster.token, port=0, allow_hosts=["wall.example"]) as serving:
        yield serving


@pytest.fixture
def client(cluster):
    """It cancels what a test leaves running, so that the next has all the slots."""
    with Client(cluster.address, cluster.token, timeout=30) as connected:
        yield connected
        for job in connected.jobs(states=["queued", "running"], limit=1000).items:
            connected.cancel(job.id, force=True)
            connected.wait(job.id, timeout=60)


@pytest.fixture
def stranger(dashboard):
    with httpx.Client(base_url=dashboard.url, timeout=60, trust_env=False) as http:
        yield http


@pytest.fixture
def api(dashboard, cluster):
    headers = {"Authorization": f"Bearer {cluster.token}"}
    with httpx.Client(base_url=f"{dashboard.url}/api/v1", headers=headers, timeout=60, trust_env=False) as http:
        yield http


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
