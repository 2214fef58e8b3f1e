"""A process as a rank: starting, joining and leaving a job, and answering questions about itself."""

import sys
from importlib.machinery import EXTENSION_SUFFIXES
from os.path import dirname, exists, join

import tagwire_common
from tagwire_common.errors import Error

_PACKAGE = dirname(dirname(__file__))
OWN_FILES = (_PACKAGE + "/", "worker/tagwire/", dirname(tagwire_common.__file__) + "/", "<frozen ")
"""How the file names begin of the frames that stacks leave out. Compiled code knows only its path in the source."""


def require_native() -> None:
    """Raises unless ranks can run here."""
    if sys.platform != "linux":
        raise Error(f"ranks need Linux, and this is {sys.platform}; `tagwire submit` can send jobs to a Linux cluster")
    if "t" in sys.abiflags:
        raise Error(
            "ranks cannot run on a free-threaded Python, because tagwire's engine relies on the GIL; "
            "install tagwire in a standard build (conda-forge: python-gil)"
        )
    if not any(exists(join(_PACKAGE, "_progress", "loop" + suffix)) for suffix in EXTENSION_SUFFIXES):
        raise Error(
            "tagwire was installed without its compiled engine, so it cannot run ranks here; install a C compiler and "
            "Python's headers (Debian: gcc python3-dev), then install tagwire again with pip's --no-cache-dir"
        )
