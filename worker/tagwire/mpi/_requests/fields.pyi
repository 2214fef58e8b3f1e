from collections.abc import Sequence
from typing import Any

from tagwire._engine.operation import Operation
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._requests.endings import Ending
from tagwire.mpi._requests.request import Request
from tagwire.mpi._status import Status

class RequestFields:
    _state_: Any
    _operation_: Operation | None
    """None while the request is null or inactive."""
    _ending_: Ending
    _comm_: CommState
    _simple_: bool
    """Whether finishing it without a status or an error takes no more than making it null."""
    def Wait(self, status: Status | None = None) -> bool:
        """Waits until the request has completed, and describes it in `status`."""

def introduce(request_class: type[Request], sent: Ending, received: Ending, no_comm: CommState) -> None: ...
def request_for(comm: CommState, operation: Operation, ending: Ending | None = None) -> Request: ...
def finish_simply(requests: Sequence[Request], call: str) -> bool: ...
