"""One send, receive or probe, between its checked arguments and the engine."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from tagwire._engine.operation import Operation
from tagwire._progress import interrupts
from tagwire.mpi import _constants as c
from tagwire.mpi import _direct
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.memory import EMPTY, uninitialised
from tagwire.mpi._data.pickling import pickle
from tagwire.mpi._data.regions import Region, Scattered, snapshot
from tagwire.mpi._data.specs import BufSpec, region_of
from tagwire.mpi._requests.endings import NOBODY, OBJECT, RECEIVED, Ending, Unpacking
from tagwire.mpi._status import Status, check_status
from tagwire_common.errors import Error, Truncated

Started = tuple[Operation, Ending]


def outgoing(comm: CommState, buf: BufSpec, dest: int, tag: int) -> Region:
    comm.check_destination(dest, tag)
    return EMPTY if dest == c.PROC_NULL else region_of(buf, False)


def pickled(comm: CommState, obj: Any, dest: int, tag: int, copy: bool) -> Any:
    comm.check_destination(dest, tag)
    pack = pickle._snapshot if copy else pickle._codec.pack
    return EMPTY if dest == c.PROC_NULL else interrupts.attempt(pack, obj, is_last=False)


def copied(comm: CommState, buf: BufSpec, dest: int, tag: int, always: bool = False) -> Region:
    """Like `outgoing`, but packed already, so that a signal during the copy finds nothing sent."""
    region = outgoing(comm, buf, dest, tag)
    if always or type(region) is Scattered:
        return cast(memoryview, interrupts.attempt(snapshot, region, is_last=False))
    return region


def incoming(comm: CommState, buf: BufSpec, source: int, tag: int) -> Region:
    comm.check_source(source, tag)
    return EMPTY if source == c.PROC_NULL else region_of(buf, True, at_most=True)


def send(comm: CommState, data: Any, dest: int, tag: int, sync: bool = False, is_object: bool = False) -> Operation:
    if dest == c.PROC_NULL:
        return comm.finished
    try:
        flat = data.pack() if type(data) is Scattered else data
        return comm.core.isend(flat, int(dest), int(tag), sync, is_object)
    except Error as cause:
        raise comm.translate(cause) from None


def receive(
    comm: CommState, into: Region | None, source: int, tag: int, claimed: Operation | None = None, alone: bool = False
) -> Started:
    """Without `into`, receives an object. A receive that is `alone` in its call can be undone by an interrupt."""
    if source == c.PROC_NULL:
        return comm.finished, NOBODY
    ending = OBJECT if into is None else RECEIVED
    if type(into) is Scattered:
        ending = unpacking = Unpacking(into)
        into = unpacking.room
    try:
        if claimed is not None:
            return comm.core.irecv_claimed(claimed, into), ending
        post = comm.core.start_receive if alone else comm.core.irecv
        return post(into, int(source), int(tag)), ending
    except Error as cause:
        raise comm.translate(cause) from None


def send_now(comm: CommState, data: Any, dest: int, tag: int, sync: bool, is_object: bool, call: str) -> None:
    if dest == c.PROC_NULL:
        return
    try:
        comm.core.send(data.pack() if type(data) is Scattered else data, int(dest), int(tag), sync, is_object, call)
    except Error as cause:
        raise comm.translate(cause) from None


def receive_now(
    comm: CommState,
    into: Region | None,
    source: int,
    tag: int,
    status: Status | None,
    call: str,
    *,
    loader: Callable[[Any], Any] | None = None,
    claimed: Operation | None = None,
    beside: tuple[Any, int, int] | None = None,
) -> Any:
    """Without `into`, returns an object. `beside` is the data, destination and tag of a send to make meanwhile."""
    if source == c.PROC_NULL:
        if beside is not None:
            send_now(comm, *beside, False, into is None, call)
        return NOBODY.describe(comm, comm.finished, status)
    if beside is not None:
        data, dest, sendtag = beside
        flat = data.pack() if type(data) is Scattered else data
        beside = None if dest == c.PROC_NULL else (flat, int(dest), int(sendtag))
    room = into
    if into is None:
        loader = loader or pickle._codec.unpack
    elif type(into) is Scattered:
        room = uninitialised(len(into))
        loader = partial(_unpack, into, room)
    try:
        return _direct.receive_now(comm.core, room, int(source), int(tag), loader, status, call, claimed, beside)
    except Error as cause:
        if isinstance(cause, Truncated) and into is not None and loader is not None:
            loader(cause.capacity)
        raise comm.translate(cause) from None


def _unpack(region: Scattered, room: memoryview, nbytes: int) -> None:
    region.unpack(room[:nbytes])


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
            found = comm.core.probe(int(source), int(tag), None, claim)
            comm.core.complete(found, call)
        else:
            found = comm.core.iprobe(int(source), int(tag), None, claim)
    except Error as cause:
        raise comm.translate(cause) from None
    if found is not None:
        found.keeps_claim = True
        try:
            comm.describe(found, status)
        except OverflowError:
            comm.core.put_back(found)
            raise
    return found
