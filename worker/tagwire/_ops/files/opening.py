# cython: annotation_typing=True
"""Opening, closing and deleting a file.

Only rank 0 creates it. The others then open it by their own names for it, and make sure that it is the same. So ranks
that share no disk leave nothing behind, once rank 0 has removed what it created.
"""

from __future__ import annotations

import contextlib
import os
from functools import partial
from typing import Any
from zlib import crc32

from tagwire import _constants as c
from tagwire._collectives import payloads
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.layouts import TypeState
from tagwire._datatypes.pickles import DEFAULT
from tagwire._errors import FileError
from tagwire._native.tables import Table
from tagwire._ops.files import collective, errors, identity, paths, views
from tagwire._ops.files.collective import Collective
from tagwire._ops.files.counter import Counter
from tagwire._ops.files.identity import Identity
from tagwire._ops.files.pointer import SharedPointer
from tagwire._ops.files.state import OpenFile
from tagwire._progress import calls
from tagwire._progress.communicator import Communicator
from tagwire_common.errors import Error


def open_file(comm: Communicator, name: str, amode: Any, hints: dict[str, str], byte: TypeState) -> OpenFile:
    """`byte` is the datatype of the first view."""
    call: Collective = collective.create(comm, "open", paths.path_of(name), (amode,))
    file: OpenFile = call.run(_opening(call, amode, hints, byte), "Open")
    return file


def _opening(call: Collective, amode: Any, hints: dict[str, str], byte: TypeState) -> Steps[OpenFile]:
    call.begin("open")
    comm: Communicator = call.core
    path = call.path
    core: Communicator = comm.derive(comm.members, call.messages.tag)
    core.name = f"the file {path.rpartition('/')[2]}"
    own: Any = None
    try:
        paths.check_mode(amode)
    except FileError as failure:
        call.fail(failure)
    # Programs count on this wait: one rank may have just written the file, or each may have asked whether it exists.
    names: Table = yield from call.meet(crc32(os.fsencode(path)))
    if comm.rank == 0:
        own = yield from call.on_disk(partial(paths.Opened, path, amode, True, hints))
    elif not amode & c.MODE_CREATE:
        own = yield from call.on_disk(partial(paths.open_as_rank_0_does, path, amode))
    counter: Counter = Counter(core)
    news = None
    if comm.rank == 0:
        may_differ = bool(amode & c.MODE_RDONLY) and hints.get("assume_same_file") == "true"
        news = DEFAULT.pack((own and tuple(own.identity), own and own.size, may_differ, counter.place))
    first, size, may_differ, counter.place = DEFAULT.copy((yield from payloads.bcast(call.messages, news)))
    counter.open()
    if own is None and first is not None:
        own = yield from call.on_disk(partial(paths.open_as_rank_0_does, path, amode))
    is_sure = comm.rank == 0 or own is None or first is None or may_differ or own.identity.is_surely(Identity(*first))
    try:
        table: Table = yield from call.meet(amode, is_sure)
        call.require_same(table, 0, "the access mode")
        if table.first_unlike(1, True) >= 0:
            yield from _compare_by_lock(call, own, is_sure)
    except FileError as failure:  # Unlike a death, this has made the call fail on every rank.
        counter.close()
        yield from _undo(call, own)
        if paths.SHARE_IT in str(failure) and names.first_unlike(0, names.get(0, 0)) >= 0:
            advice = "they have given different names, and a file of each rank's own is opened on MPI.COMM_SELF"
            raise FileError(failure.code, str(failure).replace(paths.SHARE_IT, advice)) from None
        raise failure
    start = size if amode & c.MODE_APPEND else 0
    file: OpenFile = OpenFile(core, own.descriptor, path, amode, hints, SharedPointer(counter, start))
    file.view, file.position = views.create(0, byte, byte, "native", False), start
    file.is_regular, file.is_local, file.absolute_path = own.is_regular, own.is_local, paths.absolute(path)
    if own.identity.file_system == identity.NFS and not amode & c.MODE_RDONLY:
        is_alone = comm.size == 1 and amode & c.MODE_UNIQUE_OPEN
        file.needs_locks = not (comm.session.worlds.is_on_one_worker or is_alone)
    return file


def _compare_by_lock(call: Collective, own: Any, is_sure: Any) -> Steps[None]:
    offset = (yield from call.on_disk(partial(identity.mark, own.descriptor))) if call.core.rank == 0 else 0
    offset = (yield from call.meet(offset or 0)).get(0, 0)
    if not is_sure and not (yield from call.on_disk(partial(identity.has_mark, own.descriptor, offset))):
        call.fail(paths.not_the_same(call.path, c.ERR_NOT_SAME, "this rank's is not the one that rank 0 has opened"))
    yield from call.meet()
    if call.core.rank == 0:
        yield from call.on_disk(partial(identity.unmark, own.descriptor, offset))


def _undo(call: Collective, own: Any) -> Steps[None]:
    """No rank returns before it is done."""
    if own is not None:
        yield from call.on_disk(own.descriptor.close)
        if own.is_new:
            yield from call.on_disk(partial(os.unlink, call.path))
    call.failure = None
    yield from call.meet()


def close(file: OpenFile) -> None:
    """The file is closed on this rank even if this raises, unless it was interrupted."""
    call: Collective = collective.create(file.core, "close", file.path)
    try:
        call.run(_closing(call, file), "Close")
    except Error as failure:
        _release(file, isinstance(failure, FileError))
        raise
    _release(file, True)


def _release(file: OpenFile, have_all_closed: Any) -> None:
    file.is_closed = True
    if have_all_closed:  # After a death, other survivors may go on using the pointer.
        file.shared.counter.close()
    if file.descriptor.fileno() >= 0:  # A death or a revoke kept the call from beginning.
        with contextlib.suppress(OSError):
            file.descriptor.close()


def _closing(call: Collective, file: OpenFile) -> Steps[None]:
    call.begin("close")
    yield from call.after_requests()
    yield from file.shared.after_additions()
    # A network file system may report a full disk only now. The lambda is for Cython, which binds a cpdef method
    # through a pointer of the wrong type.
    yield from call.on_disk(lambda: file.descriptor.close())
    yield from call.meet()
    if file.amode & c.MODE_DELETE_ON_CLOSE:
        if file.core.rank == 0:
            call.verb = "delete"
            yield from call.on_disk(partial(os.unlink, file.absolute_path))
        yield from call.meet()


def delete(name: str) -> None:
    calls.enter("Delete")
    try:
        os.unlink(paths.path_of(name))
    except OSError as cause:
        raise errors.failure(cause, "delete", paths.path_of(name)) from None
    calls.leave_at_once("Delete")
