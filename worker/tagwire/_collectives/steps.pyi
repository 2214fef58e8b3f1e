from tagwire._collectives.bundles import Payload
from tagwire._collectives.call import Call
from tagwire._collectives.reductions import Reduction
from tagwire._collectives.schedule import Schedule
from tagwire.runtime.channel import Channel

def barrier(channel: Channel) -> Schedule[None]: ...
def run_barrier(channel: Channel) -> None: ...
def short_allreduce(channel: Channel, own: memoryview, out: memoryview, how: Reduction) -> Schedule[None]: ...
def send_down(call: Call, buffer: Payload) -> Schedule[None]:
    """Broadcasts along the tree."""

def fold_up(call: Call, own: memoryview, out: memoryview | None, how: Reduction) -> Schedule[None]:
    """Reduces along the tree, in rank order. The root's `out` gets the result."""
