import pytest

from system.network import network


@pytest.fixture
def needs_namespaces():
    if why := network.why_unavailable():
        pytest.skip(why)
