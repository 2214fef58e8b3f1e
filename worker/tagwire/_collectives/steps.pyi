from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.reductions import Reduction
from tagwire._collectives.schedule import Remainder, Schedule
from tagwire._progress.communicator import Communicator

def barrier(comm: Communicator, send: None = None, recv: None = None) -> Remainder: ...
def short_allreduce(comm: Communicator, own: memoryview, out: memoryview, how: Reduction) -> Remainder: ...
def tree_bcast(call: Call, buffer: Payload) -> Schedule[None]:
    """Broadcasts along the tree."""

def tree_reduce(call: Call, own: memoryview, out: memoryview | None, how: Reduction) -> Schedule[None]:
    """Reduces along the tree, in rank order. The root's `out` gets the result."""
