"""Reaches a Python of another environment through PYTHONPATH, and then runs the module that this one hides."""

import os
import sys

if sys.version_info[0] >= 3:  # noqa: UP036
    __import__("_tagwire_site").put_shipped_code_first()

_ours, _folder = sys.modules.pop(__name__), os.path.dirname(__file__)
sys.path[:] = [place for place in sys.path if place != _folder]
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.path.insert(0, _folder)
    sys.modules.setdefault(__name__, _ours)
