"""Fixtures of a dashboard, for the tests of its API and of its page."""

import httpx
import pytest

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
