"""One send, receive or probe, between its checked arguments and the engine."""

from typing import Any

from tagwire.core.operation import Operation
from tagwire.errors import Error, Truncated
from tagwire.mpi import _constants as c
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.memory import EMPTY
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._data.regions import Region, Scattered
from tagwire.mpi._data.specs import BufSpec, region_of
from tagwire.mpi._requests.endings import NOBODY, OBJECT, RECEIVED, Ending, Unpacking
from tagwire.mpi._status import Status, check_status

Started = tuple[Operation, Ending]


def outgoing(comm: CommState, buf: BufSpec, dest: int, tag: int) -> Region:
    comm.check_destination(dest, tag)
    return EMPTY if dest == c.PROC_NULL else region_of(buf, False)


def pickled(comm: CommState, obj: Any, dest: int, tag: int, snapshot: bool) -> Any:
    comm.check_destination(dest, tag)
    return EMPTY if dest == c.PROC_NULL else pickle._pack(obj, snapshot)


def incoming(comm: CommState, buf: BufSpec, source: int, tag: int) -> Region:
    comm.check_source(source, tag)
    return EMPTY if source == c.PROC_NULL else region_of(buf, True, at_most=True)


def send(comm: CommState, data: Any, dest: int, tag: int, sync: bool = False, is_object: bool = False) -> Operation:
    if dest == c.PROC_NULL:
        return comm.finished
    try:
        flat = data.pack() if type(data) is Scattered else data
        return comm.channel.isend(flat, int(dest), int(tag), sync, False, is_object)
    except Error as cause:
        raise comm.translate(cause) from None


def receive(comm: CommState, into: Region | None, source: int, tag: int, claimed: Operation | None = None) -> Started:
    """Without `into`, receives an object."""
    if source == c.PROC_NULL:
        return comm.finished, NOBODY
    ending = OBJECT if into is None else RECEIVED
    if type(into) is Scattered:
        ending = unpacking = Unpacking(into)
        into = unpacking.room
    try:
        if claimed is not None:
            return comm.channel.irecv_claimed(claimed, into), ending
        return comm.channel.irecv(into, int(source), int(tag)), ending
    except Error as cause:
        raise comm.translate(cause) from None


def complete(comm: CommState, operation: Operation, call: str) -> None:
    try:
        comm.channel.complete(operation, call)
    except Error as cause:
        raise comm.translate(cause) from None


def complete_receive(comm: CommState, started: Started, call: str, status: Status | None) -> Any:
    operation, ending = started
    try:
        comm.channel.complete(operation, call)
    except Error as cause:
        if isinstance(cause, Truncated):
            ending.settle(operation)
            ending.describe(comm, operation, status)
        raise comm.translate(cause) from None
    if ending.has_effects:
        ending.settle(operation)
    if status is not None:
        ending.describe(comm, operation, status)
    return ending.value(operation)


def probe(comm: CommState, source: int, tag: int, status: Status | None, claim: bool, call: str) -> Operation | None:
    """Blocks if given the name of a `call`. The caller deals with PROC_NULL's lack of a message."""
    comm.check_source(source, tag)
    if status is not None:
        check_status(status)
    if source == c.PROC_NULL:
        nobody = comm.finished
        NOBODY.describe(comm, nobody, status)
        return nobody
    found: Operation | None
    try:
        if call:
            found = comm.channel.probe(int(source), int(tag), None, claim)
            comm.channel.complete(found, call)
        else:
            found = comm.channel.iprobe(int(source), int(tag), None, claim)
    except Error as cause:
        raise comm.translate(cause) from None
    if found is not None:
        comm.describe(found, status)
    return found
