# cython: annotation_typing=True
"""The collective calls that move no data: the view, the shared pointer, the size, atomicity and Sync."""

from __future__ import annotations

import os
from functools import partial
from typing import Any
from zlib import crc32

from tagwire import _constants as c
from tagwire._collectives.payloads import Steps
from tagwire._datatypes.layouts import TypeState
from tagwire._errors import FileError
from tagwire._native.tables import Table
from tagwire._ops.files import collective, state, views
from tagwire._ops.files.collective import Collective
from tagwire._ops.files.state import OpenFile
from tagwire._ops.files.views import View
from tagwire._progress import calls

DISPLACEMENT_CURRENT = c.DISPLACEMENT_CURRENT


def set_view(file: OpenFile, displacement: Any, etype: TypeState, filetype: TypeState, datarep: str) -> None:
    """If any rank's is wrong, all keep the ones that they had."""
    tile = filetype.layout
    arguments = displacement, etype.layout.size, tile.size, tile.true_lb, tile.true_ub, tile.extent, datarep
    call: Collective = collective.create(file.core, "set the view of", file.path, arguments)
    call.run(_setting_view(call, file, displacement, etype, filetype, datarep), "Set_view")


def _setting_view(
    call: Collective, file: OpenFile, displacement: Any, etype: TypeState, filetype: TypeState, datarep: str
) -> Steps[None]:
    call.begin("set_view")
    is_current, datarep = displacement == DISPLACEMENT_CURRENT, datarep if datarep in views.KNOWN else datarep.lower()
    try:
        if is_current and not file.amode & state.SEQUENTIAL:
            raise FileError(c.ERR_ARG, "DISPLACEMENT_CURRENT is only for a file that is opened with MODE_SEQUENTIAL")
        view: View = views.create(
            0 if is_current else displacement, etype, filetype, datarep, bool(file.amode & state.RDONLY)
        )
    except Exception as failure:
        call.fail(failure)
    yield from file.shared.after_additions()
    table: Table = yield from call.meet(file.shared.added, crc32(datarep.encode()))
    call.require_same(table, 1, "the data representation")
    if is_current:
        view.place(file.view.extents.offset_of(file.shared.position_at(table)))
    file.view, file.position = view, 0
    file.shared.move_to(0, table)


def seek_shared(file: OpenFile, offset: Any, whence: Any) -> None:
    call: Collective = collective.create(file.core, "seek in", file.path, (offset, whence))
    call.run(_seeking(call, file, offset, whence), "Seek_shared")


def _seeking(call: Collective, file: OpenFile, offset: Any, whence: Any) -> Steps[None]:
    call.begin("seek_shared")
    yield from file.shared.after_additions()
    table: Table = yield from call.meet(file.shared.added, offset, whence)
    call.require_same(table, 1, "the offset")
    call.require_same(table, 2, "whence")
    file.refuse_if_sequential("seek in")
    size = 0
    if whence == state.SEEK_END:  # Only now have all ranks ended their writes.
        size = (yield from call.on_disk(lambda: file.size())) if file.core.rank == 0 else 0
        size = (yield from call.meet(size or 0)).get(0, 0)
    file.shared.move_to(file.sought(offset, whence, file.shared.position_at(table), size), table)


def shared_offset(file: OpenFile) -> Any:
    calls.enter("Get_position_shared")
    position = file.shared.advance(0, "Get_position_shared")
    calls.leave_at_once("Get_position_shared")
    return position // file.view.unit


def set_size(file: OpenFile, size: Any) -> None:
    call: Collective = collective.create(file.core, "set the size of", file.path, (size,))
    call.run(_resizing(call, file, "set_size", os.ftruncate, size), "Set_size")


def preallocate(file: OpenFile, size: Any) -> None:
    call: Collective = collective.create(file.core, "preallocate", file.path, (size,))
    call.run(_resizing(call, file, "preallocate", _allocate, size), "Preallocate")


def _allocate(number: Any, size: Any) -> None:
    if size:
        os.posix_fallocate(number, 0, size)


def _resizing(call: Collective, file: OpenFile, operation: str, resize: Any, size: Any) -> Steps[None]:
    """Rank 0 does it, once no rank can still be at the file as it was."""
    call.begin(operation)
    yield from call.after_requests()
    call.require_same((yield from call.meet(size)), 0, "the size")
    if size < 0:
        raise FileError(c.ERR_ARG, f"the size {size} is negative")
    file.check_mode(True)
    file.refuse_if_sequential(call.verb)
    if file.core.rank == 0:
        yield from call.on_disk(partial(resize, file.descriptor.fileno(), size))
        file.is_dirty = True
    yield from call.meet()


def set_atomicity(file: OpenFile, flag: Any) -> None:
    call: Collective = collective.create(file.core, "set the atomicity of", file.path, (flag,))
    call.run(_setting_atomicity(call, file, flag), "Set_atomicity")


def _setting_atomicity(call: Collective, file: OpenFile, flag: Any) -> Steps[None]:
    call.begin("set_atomicity")
    call.require_same((yield from call.meet(flag)), 0, "the flag")
    file.is_atomic = flag


def sync(file: OpenFile) -> None:
    call: Collective = collective.create(file.core, "sync", file.path)
    call.run(_syncing(call, file), "Sync")


def _syncing(call: Collective, file: OpenFile) -> Steps[None]:
    call.begin("sync")
    yield from call.after_requests()
    if file.is_dirty and file.is_regular:
        file.is_dirty = False
        yield from call.on_disk(partial(os.fsync, file.descriptor))
        file.is_dirty |= call.failure is not None
    yield from call.meet()
