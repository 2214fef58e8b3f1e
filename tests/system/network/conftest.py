import contextlib

import pytest

from system.network.testbed import Testbed


@pytest.fixture
def make_testbed(needs_namespaces, tmp_path):
    """`make_testbed(slots, *worker_args, failure_timeout=)` has a host and a worker for each entry of `slots`."""
    with contextlib.ExitStack() as stack:

        def make(slots, *worker_args, **options):
            testbed = stack.enter_context(Testbed(tmp_path, len(slots), **options))
            testbed.start_workers(dict(enumerate(slots)), *worker_args)
            return testbed

        yield make
