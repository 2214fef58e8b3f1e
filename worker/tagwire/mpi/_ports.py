"""Ports, at which groups of one job's processes meet, and the names under which they are published."""

import os
import select
import stat
import struct
from collections.abc import Callable
from itertools import count

from tagwire import _constants as c
from tagwire._datatypes import arguments
from tagwire._errors import reraise, text_of
from tagwire._ops import dynamic, intercomms
from tagwire._progress.communicator import Communicator
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import process
from tagwire.mpi._comm.predefined import SELF
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._info import INFO_NULL, Info
from tagwire_common.errors import Error
from tagwire_common.protocol import requests
from tagwire_common.protocol.requests import LONGEST_NAME, Answer, Call, Refusal
from tagwire_common.text import printable

__all__ = ["Close_port", "Lookup_name", "Open_port", "Publish_name", "Unpublish_name"]

_CLASSES = {"spawn": c.ERR_SPAWN, "port": c.ERR_PORT, "name": c.ERR_NAME, "service": c.ERR_SERVICE}
_GREETING = struct.Struct("<8s32sqq")
"""What `Join` sends: a mark, the job, the rank, and a number that the rank has not used before."""
_MARK = b"tagwire\0"
_joins = count()


@uninterrupted
def Open_port(info: Info = INFO_NULL) -> str:
    """Returns the name of a new port, at which other processes of this job can connect."""
    Info._expect_(info)
    return _ask(requests.OpenPort(), "Open_port")


@uninterrupted
def Close_port(port_name: str) -> None:
    """Closes a port. Whoever still waits there raises ERR_PORT."""
    _ask(requests.ClosePort(_name(port_name, c.ERR_PORT)), "Close_port")


@uninterrupted
def Publish_name(service_name: str, port_name: str, info: Info = INFO_NULL) -> None:
    """Lets the job's other processes find a port by a name."""
    Info._expect_(info)
    _ask(requests.Publish(_name(service_name, c.ERR_SERVICE), _name(port_name, c.ERR_PORT)), "Publish_name")


@uninterrupted
def Unpublish_name(service_name: str, port_name: str, info: Info = INFO_NULL) -> None:
    """Takes a published name back."""
    Info._expect_(info)
    _ask(requests.Unpublish(_name(service_name, c.ERR_SERVICE), _name(port_name, c.ERR_PORT)), "Unpublish_name")


@uninterrupted
def Lookup_name(service_name: str, info: Info = INFO_NULL) -> str:
    """Returns the port that is published under this name. It does not wait for one, but raises ERR_NAME."""
    Info._expect_(info)
    return _ask(requests.Lookup(_name(service_name, c.ERR_NAME)), "Lookup_name")


def root_of(comm: CommState, root: int) -> int:
    rank = arguments.integer(root)
    if not 0 <= rank < comm.size:
        raise comm.no_such_rank(rank, c.ERR_ARG)
    return rank


def meet(comm: CommState, port_name: str, root: int, accepts: bool) -> Communicator:
    """Only the root's `port_name` counts."""

    def call() -> Call:
        return requests.Meet(_name(port_name, c.ERR_PORT), accepts, comm.members)

    answer = ask_together(comm, root, call, "Accept" if accepts else "Connect", "port")
    raise_refusal(comm, answer)
    return intercomms.between(comm.core, answer.members, ("port", answer.text))


def join(descriptor: int) -> Communicator:
    """The two processes say who they are over the socket, and leave nothing else in it."""
    config = process.config()
    job = config.job.encode() or os.urandom(8).hex().encode()
    own = config.rank, next(_joins)
    try:
        heard = _exchange(descriptor, _GREETING.pack(_MARK, job, *own))
    except (OSError, ValueError) as cause:
        raise SELF.error(c.ERR_ARG, f"Join cannot use descriptor {descriptor}: {cause}") from None
    if len(heard) < _GREETING.size or not heard.startswith(_MARK):
        raise SELF.error(c.ERR_OTHER, "the other end of the socket has closed it, or has not called Join")
    _, their_job, *theirs = _GREETING.unpack(heard)
    if their_job.rstrip(b"\0") != job or theirs[0] == config.rank:
        raise SELF.error(c.ERR_PORT, "Join connects two processes of one job, and the other end of this socket is none")
    alone = process.world().unrelated([config.rank], ("join", *own))
    return intercomms.between(alone, theirs[:1], ("join", *sorted([own, tuple(theirs)])))


def ask_together(comm: CommState, root: int, make_call: Callable[[], Call], name: str, refusal: Refusal) -> Answer:
    """Only the root makes the call. If that raises, the others get the `refusal`, as they would wait for ever."""
    try:
        call = make_call() if comm.rank == root else None
    except Exception as wrong:
        _share(comm, root, Answer(0, 0, refusal, f"the root's arguments are wrong: {wrong}"), name)
        raise
    return _share(comm, root, call, name)


def _share(comm: CommState, root: int, call: Call | Answer | None, name: str) -> Answer:
    try:
        answer: Answer = dynamic.ask_together(comm.core, root, call, name, process.ask)
    except Error as cause:
        reraise(comm.translate(cause), cause)
    return answer


def raise_refusal(comm: CommState, answer: Answer) -> None:
    if answer.refusal:
        raise comm.error(_CLASSES[answer.refusal], answer.text)


def _ask(call: Call, name: str) -> str:
    answer: Answer = dynamic.ask(process.world(), call, name, process.ask)
    raise_refusal(SELF, answer)
    return answer.text


def _name(given: str, code: int) -> str:
    name = text_of(given)
    if not 0 < len(name) <= LONGEST_NAME or printable(name) != name:
        raise SELF.error(code, f"a name is text of 1 to {LONGEST_NAME} characters, and {name[:100]!r} is not")
    return name


def _exchange(descriptor: int, greeting: bytes) -> bytes:
    """Python makes a socket non-blocking if it has a timeout."""
    if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
        raise ValueError("it is no socket")
    poll, heard = select.poll(), b""
    poll.register(descriptor, select.POLLOUT)
    while greeting and poll.poll():
        greeting = greeting[os.write(descriptor, greeting) :]
    poll.modify(descriptor, select.POLLIN)
    while len(heard) < _GREETING.size and poll.poll() and (more := os.read(descriptor, _GREETING.size - len(heard))):
        heard += more
    return heard
