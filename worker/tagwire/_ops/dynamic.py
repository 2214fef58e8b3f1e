"""Asking the job for what no rank can give: new processes, ports, and the groups that wait at those."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from zlib import crc32

from tagwire._collectives import call as collective
from tagwire._collectives import payloads
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.pickles import DEFAULT
from tagwire._engine.operation import Operation
from tagwire._native import states
from tagwire._ops import blocking, sends
from tagwire._progress import calls
from tagwire._progress.communicator import Communicator
from tagwire_common.protocol.requests import Answer, Meet, Withdraw

CODEC = DEFAULT
Send = Callable[[Any, Any], int]
"""Passes a call on and returns its number. The operation, if there is one, is done when its result is the answer."""


def ask(comm: Communicator, call: Any, name: str, send: Send) -> Any:
    """Returns the `Answer`."""
    calls.enter(name)
    request = request_for(comm, call, False)
    send(call, request)
    sends.complete(comm, request, name)
    return request.result


def ask_together(comm: Communicator, root: int, call: Any, name: str, send: Send) -> Any:
    """Only the root's `call` counts, and all ranks return its `Answer`. The root may give that in the call's place.

    If it is interrupted, the root withdraws its request. The next call is no repetition, as that of another collective
    would be: it may well name another program or port.
    """
    numbers: list[int] = []
    steps = _shared_answer(comm, root, call, name.lower().partition("_")[0], send, numbers)
    try:
        return blocking.run(comm, steps, name)
    except BaseException:
        comm.interrupted = None
        if numbers:
            send(Withdraw(numbers[0]), None)
        raise


def request_for(comm: Communicator, call: Any, is_collective: bool) -> Operation:
    if isinstance(call, Meet):
        kind = states.ACCEPT if call.accepts else states.CONNECT
        return comm.operation(kind, -1, crc32(call.port.encode()), is_collective)
    return comm.operation(states.REQUEST, -1, 0, is_collective)


def _shared_answer(comm: Any, root: int, call: Any, operation: str, send: Send, numbers: list[int]) -> Steps[Any]:
    together = collective.begin(comm, operation, root)
    if comm.rank != root:
        return CODEC.unpack((yield from payloads.bcast(together, None)))
    answer = call
    if not isinstance(call, Answer):
        request = request_for(comm, call, True)
        numbers.append(send(call, request))
        yield [request]
        answer = request.result
    yield from payloads.bcast(together, CODEC.pack(answer))
    return answer
