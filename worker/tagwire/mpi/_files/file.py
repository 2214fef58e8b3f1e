"""MPI.File: opening and closing, views, pointers and sizes."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, Self

from tagwire import _constants as c
from tagwire._datatypes import arguments, specs
from tagwire._errors import reraise
from tagwire._native import handles
from tagwire._ops.files import background, control, opening
from tagwire._ops.files.state import OpenFile
from tagwire._progress.interrupts import uninterrupted
from tagwire._rank import process
from tagwire.mpi import _handles, _info
from tagwire.mpi._comm import state
from tagwire.mpi._comm.classes import Intracomm
from tagwire.mpi._comm.creation import Policy
from tagwire.mpi._comm.state import CommState
from tagwire.mpi._data.datatype import Datatype, handle_for
from tagwire.mpi._data.predefined import BYTE
from tagwire.mpi._errhandler import Errhandler
from tagwire.mpi._files import access
from tagwire.mpi._files.access import DataAccess
from tagwire.mpi._files.datareps import Register_datarep
from tagwire.mpi._info import INFO_NULL, Info
from tagwire_common.errors import Error

__all__ = ["FILE_NULL", "File", "Register_datarep"]

Name = os.PathLike[Any] | str | bytes

_unopened = CommState()
"""It has the error handler of FILE_NULL, which is that of `Open` and `Delete`."""


class File(DataAccess, kind="File", invalid=c.ERR_FILE):
    """A file that the ranks of a communicator have opened together."""

    @classmethod
    @uninterrupted
    def Open(cls, comm: Intracomm, filename: Name, amode: int = c.MODE_RDONLY, info: Info = INFO_NULL) -> Self:
        """Opens a file on all ranks of `comm`, which must see the same one."""
        parent, name, hints = state.live(comm), _name_of(filename), _info.hints_of(info)
        if parent.is_inter:
            raise TypeError("expected an MPI.Intracomm, not an inter-communicator")
        _finish_requests_at_exit()
        try:
            file: OpenFile = opening.open_file(
                parent.core, name, arguments.small(amode), hints, specs.state_of_datatype(BYTE)
            )
        except Error as cause:
            reraise(_unopened.translate(cause), cause)
        own = file.comm = CommState()
        own.open(file.core)
        own.hints, own.reaction = file.hints, Policy.first_reaction or _unopened.reaction
        made: Self = _handles.handle_on(cls, file)
        if Policy.first_reaction is None:
            own.plain_handle = _handles.plain_copy(made)
        return made

    @uninterrupted
    def Close(self) -> None:
        """Closes the file on all its ranks, and makes this handle null."""
        file = access.live(self)
        try:
            _apply(file, opening.close, ())
        finally:
            if file.is_closed:
                file.comm.usable = False
                handles.release(self)

    def free(self) -> None:
        """Like `Close`, but harmless on a null handle."""
        if self:
            self.Close()

    @classmethod
    def Delete(cls, filename: Name, info: Info = INFO_NULL) -> None:
        """Deletes a file. One rank calls this."""
        _info.hints_of(info)
        try:
            opening.delete(_name_of(filename))
        except Error as cause:
            reraise(_unopened.translate(cause), cause)

    def _live_(self) -> OpenFile:
        return access.live(self)

    def Set_size(self, size: int) -> None:
        """Cuts the file to `size` bytes, or extends it. All ranks call this."""
        _apply(access.live(self), control.set_size, (arguments.small(size),))

    def Preallocate(self, size: int) -> None:
        """Reserves space on the disk for the first `size` bytes. All ranks call this."""
        _apply(access.live(self), control.preallocate, (arguments.small(size),))

    def Get_size(self) -> int:
        """Returns the size of the file in bytes."""
        file = access.live(self)
        try:
            return file.size()
        except Error as cause:
            reraise(file.comm.translate(cause), cause)

    def Get_amode(self) -> int:
        """Returns the access mode that the file was opened with."""
        return access.live(self).amode

    def Set_view(
        self,
        disp: int = 0,
        etype: Datatype = BYTE,
        filetype: Datatype | None = None,
        datarep: str = "native",
        info: Info = INFO_NULL,
    ) -> None:
        """From byte `disp` on, this rank sees the data of repeated `filetype`s. All ranks call this."""
        file, hints = access.live(self), _info.hints_of(info)
        types = specs.state_of_datatype(etype), specs.state_of_datatype(etype if filetype is None else filetype)
        try:
            control.set_view(file, arguments.small(disp), types[0], types[1], arguments.text(datarep))
        except Error as cause:
            reraise(file.comm.translate(cause), cause)
        if hints:
            file.hints.update(hints)

    def Get_view(self) -> tuple[int, Datatype, Datatype, str]:
        """Returns the displacement, the etype, the filetype and the data representation."""
        view = access.live(self).view
        return view.displacement, handle_for(Datatype, view.etype), handle_for(Datatype, view.filetype), view.datarep

    def Get_type_extent(self, datatype: Datatype) -> int:
        """Returns the extent of a datatype in the file's data representation."""
        file = access.live(self)
        try:
            return file.view.layout_of(specs.state_of_datatype(datatype)).extent
        except Error as cause:
            reraise(file.comm.translate(cause), cause)

    def Seek(self, offset: int, whence: int = c.SEEK_SET) -> None:
        """Moves this rank's file pointer. `offset` counts etypes of the view."""
        file = access.live(self)
        try:
            file.seek(arguments.small(offset), arguments.integer(whence))
        except Error as cause:
            reraise(file.comm.translate(cause), cause)

    def Get_position(self) -> int:
        """Returns this rank's file pointer, in etypes of the view."""
        file = access.live(self)
        try:
            return file.offset()
        except Error as cause:
            reraise(file.comm.translate(cause), cause)

    def Get_byte_offset(self, offset: int) -> int:
        """Returns the byte of the file at which an offset in the view lies."""
        file = access.live(self)
        try:
            return file.view.byte_offset(arguments.small(offset))
        except Error as cause:
            reraise(file.comm.translate(cause), cause)

    def Seek_shared(self, offset: int, whence: int = c.SEEK_SET) -> None:
        """Moves the shared file pointer. All ranks call this, with the same arguments."""
        _apply(access.live(self), control.seek_shared, (arguments.small(offset), arguments.small(whence)))

    def Get_position_shared(self) -> int:
        """Returns the shared file pointer, in etypes of the view."""
        offset: int = _apply(access.live(self), control.shared_offset, ())
        return offset

    def Set_atomicity(self, flag: bool) -> None:
        """Sets whether accesses that overlap take effect one after the other. All ranks call this."""
        _apply(access.live(self), control.set_atomicity, (bool(flag),))

    def Get_atomicity(self) -> bool:
        """Whether the file is in atomic mode."""
        return access.live(self).is_atomic

    def Sync(self) -> None:
        """Returns once all that any rank has written is on the disk. All ranks call this."""
        _apply(access.live(self), control.sync, ())

    size = property(Get_size, doc="The size of the file in bytes.")
    amode = property(Get_amode, doc="The access mode that the file was opened with.")
    atomicity = property(Get_atomicity, Set_atomicity, doc="Whether the file is in atomic mode, which can be set.")

    def Get_errhandler(self) -> Errhandler:
        """Returns its error handler. That of FILE_NULL is the one for `Open` and `Delete`."""
        return DataAccess.Get_errhandler(_with_errhandler(self))

    def Set_errhandler(self, errhandler: Errhandler) -> None:
        """Sets what a call on the file does when it fails, or on FILE_NULL, what `Open` and `Delete` do."""
        DataAccess.Set_errhandler(_with_errhandler(self), errhandler)

    def Call_errhandler(self, errorcode: int) -> None:
        """Calls its error handler with `errorcode`."""
        DataAccess.Call_errhandler(_with_errhandler(self), errorcode)


FILE_NULL: File = File._define_("FILE_NULL", None)
_unopened.usable, _unopened.plain_handle = True, _handles.plain_copy(FILE_NULL)
_NULL_STAND_IN = handles.allocate(File, _unopened)


def _with_errhandler(handle: File) -> File:
    return _NULL_STAND_IN if handles.state_of(handle) is None else handle


def _apply(file: OpenFile, function: Callable[..., Any], given: tuple[Any, ...]) -> Any:
    try:
        return function(file, *given)
    except Error as cause:
        reraise(file.comm.translate(cause), cause)


def _name_of(filename: Name) -> str:
    name = os.fsdecode(filename)
    if "\0" in name:
        raise ValueError("a file's name cannot have a null character")
    return str.__str__(name)


@cache
def _finish_requests_at_exit() -> None:
    process.before_leaving(_finish_requests)


def _finish_requests() -> None:
    background.finish_all()
    for failure in background.take_lost_writes(None):
        process.abort(1, f"{failure}. The program never waited for this write, and did not close its file.")
