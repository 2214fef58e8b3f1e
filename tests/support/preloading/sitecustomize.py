"""Has a job's fork server import what every rank of a test would, which is most of what a short test costs."""

import sys

if any(word.endswith("fork_server.py") for word in sys.orig_argv):
    import numpy  # noqa: F401
    import pytest  # noqa: F401
