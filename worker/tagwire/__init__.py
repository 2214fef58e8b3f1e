"""MPI-style messaging that you can see into.

    comm = tagwire.world()
    if comm.rank == 0:
        comm.send({"hello": 1}, dest=1, tag=7)
    elif comm.rank == 1:
        print(comm.recv(source=0, tag=7).data)

The names in `__all__` and the package `tagwire.mpi` are public. Every other module is private.
"""

from typing import TYPE_CHECKING

from tagwire_common.errors import Error, MismatchWarning, PeerFailed, Revoked, Timeout, Truncated
from tagwire_common.version import VERSION as __version__

if TYPE_CHECKING:
    from tagwire._api.comm import Comm, world
    from tagwire._api.messages import ANY_SOURCE, ANY_TAG, Probe
    from tagwire._api.requests import Message, Request, wait_all, wait_any
    from tagwire._collectives.ops import BAND, BOR, BXOR, LAND, LOR, LXOR, MAX, MIN, PROD, SUM

__all__ = [
    "ANY_SOURCE",
    "ANY_TAG",
    "BAND",
    "BOR",
    "BXOR",
    "LAND",
    "LOR",
    "LXOR",
    "MAX",
    "MIN",
    "PROD",
    "SUM",
    "Comm",
    "Error",
    "Message",
    "MismatchWarning",
    "PeerFailed",
    "Probe",
    "Request",
    "Revoked",
    "Timeout",
    "Truncated",
    "__version__",
    "wait_all",
    "wait_any",
    "world",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # The engine loads on first use: daemons and client commands import this package too, and may lack it.
        if name not in __all__:
            raise AttributeError(f"module 'tagwire' has no attribute {name!r}")
        from tagwire._rank import require_native

        require_native()
        from tagwire._api import comm, messages, requests
        from tagwire._collectives import ops

        for module in (ops, requests, messages, comm):
            globals().update({public: getattr(module, public) for public in __all__ if hasattr(module, public)})
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
