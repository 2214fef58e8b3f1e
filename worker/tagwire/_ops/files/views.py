"""A file's view: which of its bytes a rank sees, in what units, and in which representation.

An *offset* counts etypes of the view, as in MPI's calls. A *position* counts the view's bytes.
"""

from __future__ import annotations

from tagwire import _constants as c
from tagwire._datatypes.layouts import Layout, TypeState
from tagwire._errors import FileError
from tagwire._native import extents
from tagwire._native.extents import Extents
from tagwire._ops.files import representations
from tagwire._ops.files.representations import Representation

KNOWN = representations.KNOWN


class View:
    """It never changes once a file has it, so an access under way keeps the one that it began with."""

    displacement: int
    etype: TypeState
    filetype: TypeState
    datarep: str
    representation: Representation | None
    unit: int
    """The bytes of an etype in the file."""
    tile: Layout
    """The filetype in the file."""
    extents: Extents

    def place(self, displacement: int) -> None:
        self.displacement = displacement
        self.extents = extents.tiled(self.tile.flatten(), displacement, self.tile.extent)

    def layout_of(self, datatype: TypeState) -> Layout:
        return datatype.layout if self.representation is None else self.representation.layout_of(datatype)

    def position_of(self, offset: int) -> int:
        if offset < 0:
            raise FileError(c.ERR_ARG, f"the offset {offset} is negative")
        if not self.tile.size:
            return 0
        if offset > self.extents.nbytes // self.unit:
            raise FileError(c.ERR_ARG, f"the offset {offset} lies beyond the largest possible file")
        return offset * self.unit

    def byte_offset(self, offset: int) -> int:
        return self.extents.offset_of(self.position_of(offset))

    def end(self, size: int) -> int:
        """The offset of the first etype that begins after the last byte of a file of this size."""
        return (self.extents.position_of(size) + self.unit - 1) // self.unit


def create(displacement: int, etype: TypeState, filetype: TypeState, datarep: str, may_overlap: bool) -> View:
    if displacement < 0:
        raise FileError(c.ERR_ARG, f"the displacement {displacement} is negative")
    if not (etype.committed and filetype.committed):
        raise FileError(c.ERR_TYPE, "call Commit on a derived datatype before using it in a view")
    if datarep not in KNOWN:
        raise FileError(c.ERR_UNSUPPORTED_DATAREP, f"{datarep!r} is not one of the representations {list(KNOWN)}")
    view = View.__new__(View)
    view.etype, view.filetype, view.datarep, view.representation = etype, filetype, datarep, KNOWN[datarep]
    view.unit = view.layout_of(etype).size
    tile = view.tile = view.layout_of(filetype)
    if not view.unit:
        raise FileError(c.ERR_TYPE, "the etype has no data")
    if tile.size % view.unit:
        raise FileError(c.ERR_ARG, f"a filetype of {tile.size} bytes is not made of etypes of {view.unit}")
    if tile.size and (tile.true_lb < 0 or tile.extent <= 0):
        raise FileError(c.ERR_TYPE, "a filetype needs a positive extent, and no negative displacement")
    view.place(displacement)
    # A filetype that reaches beyond its extent is fine as long as the program accesses only its first copy.
    if not (view.extents.is_ordered or may_overlap or extents.tiled(tile.flatten(), 0, tile.true_ub).is_ordered):
        raise FileError(
            c.ERR_TYPE, "the blocks of a filetype must ascend without overlapping, in a file that is written"
        )
    return view
