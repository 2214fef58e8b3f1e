"""One read or write of one rank: where it goes in the file, and how the rank performs it by itself.

It goes in *stages*, each a Buffer of the file's bytes. If nothing is converted, the only one is the program's memory.
"""

from __future__ import annotations

from tagwire import _constants as c
from tagwire import _tuning as tuning
from tagwire._datatypes.regions import Region
from tagwire._errors import FileError
from tagwire._native.buffers import Buffer
from tagwire._ops.files import errors, representations
from tagwire._ops.files.representations import Conversion
from tagwire._ops.files.state import OpenFile
from tagwire._ops.files.views import View

# What says where an access begins. A collective one at the shared pointer is what MPI calls ordered.
EXPLICIT = 0
INDIVIDUAL = 1
SHARED = 2

BRIEF_ACCESS = tuning.BRIEF_ACCESS


class Access:
    """The fields start at zero or None."""

    file: OpenFile
    view: View
    data: Region
    writes: bool
    pointer: int
    offset: int
    """If it is EXPLICIT."""
    turn: int | None
    """The position of an ordered access, once the ranks have shared out the pointer."""
    conversion: Conversion | None
    nbytes: int
    """In the file."""
    stage: Buffer
    position: int
    """Of the stage."""
    done: int
    """Of the data's bytes."""
    is_over: bool
    is_contended: bool
    """It is large, and one of several to a local file at the same time."""

    def measure(self) -> None:
        self.file.check_mode(self.writes)
        self.nbytes = self.data.nbytes
        if self.view.representation is not None and self.nbytes:
            try:
                self.conversion = representations.conversion(self.view.representation, self.data.datatype, self.nbytes)
            except Exception as cause:
                raise self.failure(cause) from cause
            self.nbytes = self.conversion.nbytes

    def place(self, call: str) -> None:
        """Moves its pointer past all that it asks for, as the standard says, even if the file ends before that."""
        self.measure()
        if self.pointer == SHARED:
            self.begin_at(self.file.shared.advance(self.nbytes, call) if self.turn is None else self.turn)
            return
        self.file.refuse_if_sequential("use an offset or an individual pointer in")
        if self.pointer == EXPLICIT:
            self.begin_at(self.view.position_of(self.offset))
        else:
            self.begin_at(self.file.position)
            self.file.position += self.nbytes

    def begin_at(self, position: int) -> None:
        if self.nbytes and not self.view.tile.size:
            if self.writes:
                raise errors.refusal(c.ERR_TYPE, "write to", self.file.path, "the view's filetype has no data")
            self.nbytes = 0
        if self.nbytes and not 0 <= position <= self.view.extents.nbytes - self.nbytes:
            raise FileError(c.ERR_ARG, "the access reaches beyond the largest possible file")
        self.position, self.is_over = position, not self.nbytes

    def is_brief(self) -> bool:
        """Whether it is over sooner than another thread could have been asked to do it."""
        return self.nbytes <= BRIEF_ACCESS and not self.file.is_atomic

    def perform(self) -> int:
        """Returns `done`."""
        if self.is_over:
            return self.done
        low = span = 0
        if self.view.extents.is_ordered and (self.file.is_atomic or self.file.needs_locks):
            low = self.view.extents.offset_of(self.position)
            span = self.view.extents.offset_of(self.position + self.nbytes - 1) + 1 - low
        try:
            is_locked = self.file.lock(low, span, self.writes)
            try:
                while not self.is_over:
                    self.begin_stage()
                    self.move_stage()
            finally:
                if is_locked:
                    self.file.unlock()
        except OSError as cause:
            raise self.failure(cause) from None
        except Exception as cause:
            raise self.failure(cause) from cause
        return self.done

    def begin_stage(self) -> None:
        self.stage = (
            self.data if self.conversion is None else self.conversion.prepare(self.data, self.done, self.writes)
        )

    def move_stage(self) -> None:
        try:
            descriptor = self.file.descriptor
            self.end_stage(
                descriptor.transfer(self.view.extents, self.position, self.stage, self.writes, self.is_contended)
            )
        finally:
            self.file.is_dirty |= self.writes

    def end_stage(self, moved: int) -> None:
        if self.conversion is None:
            self.done += moved
        else:
            self.done += self.conversion.conclude(self.data, self.done, self.stage, moved, self.writes)
        self.position, self.nbytes = self.position + moved, self.nbytes - moved
        self.is_over = moved < self.stage.nbytes or not self.nbytes

    def failure(self, cause: Exception) -> FileError:
        return errors.failure(cause, "write to" if self.writes else "read", self.file.path)


def describe(file: OpenFile, data: Region, writes: bool, pointer: int, offset: int) -> Access:
    access = Access.__new__(Access)
    access.file, access.view, access.data = file, file.view, data
    access.writes, access.pointer, access.offset = writes, pointer, offset
    return access
