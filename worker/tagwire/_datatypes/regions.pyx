"""From whatever holds memory to the bytes of some items in it. regions.pyi documents it."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_CheckBuffer
from libc.stdint cimport INT64_MAX

cimport tagwire._datatypes.tensors as tensors
cimport tagwire._native.contents as contents
cimport tagwire._native.spares as spares
from tagwire._datatypes.layouts cimport Layout, wide
from tagwire._datatypes.mappings cimport are_accessible, is_accessible
from tagwire._native.buffers cimport Buffer, get_plain_view, get_view, may_hold_objects, slice_of
from tagwire._native.handles cimport saturated
from tagwire._native.references cimport owners
from tagwire._native.strides cimport Loop

from tagwire import _constants as c
from tagwire._datatypes.addresses import ALLOCATIONS
from tagwire._errors import error
from tagwire._native.references import holds_references

cdef dict allocated = ALLOCATIONS.blocks


@cython.final
@cython.no_gc
cdef class Region(Exported):
    @property
    def location(self):
        return <size_t>self.address

    cpdef str type_code(self):
        if self.letter():
            return chr(self.letter())
        return self.view.format.decode() if self.code is None else self.code

    cpdef int letter(self) noexcept:
        if self.code is not None:
            return 0
        if self.view.format == NULL:
            return ord("B")
        return <unsigned char>self.view.format[0] if self.view.format[0] and not self.view.format[1] else 0

    cdef int keep(self, owner, bint readonly) except -1:
        """In a tuple, since releasing the view would tell the owner of an export that it never made."""
        PyBuffer_Release(&self.view)
        return PyBuffer_FillInfo(&self.view, (owner,), NULL, 0, readonly, 0)

    cdef Region share(self):
        cdef Region copy = <Region>spares.make(Region)
        copy.refer_to(self)
        copy.address, copy.nbytes, copy.is_absolute = self.address, self.nbytes, self.is_absolute
        return copy

    cdef int64_t room_after(self, holder) except -1:
        cdef Region whole = surroundings(self, holder)
        return whole.address + whole.nbytes - self.address

    cpdef Region select(self, holder, int64_t start, int64_t unit, int64_t count, TypeState datatype, bint writable):
        self.count, self.datatype = count, datatype
        if self.signature and not is_whole_array(self, start):
            self.signature = 0
        self.signature |= datatype.signature
        if datatype.tile and not start and 0 <= <wide>count * datatype.tile <= self.nbytes:  # Its first bytes.
            self.nbytes = count * datatype.tile
        else:
            self.select_by_layout(holder, start, unit, writable)
        return self

    cdef int select_by_layout(self, holder, int64_t start, int64_t unit, bint writable) except -1:
        cdef int64_t count = self.count
        cdef Layout layout = self.datatype.committed_layout()
        cdef Region whole
        if count < 0:
            raise error(c.ERR_COUNT, f"{count} is negative")
        if <wide>count * layout.size > INT64_MAX:
            raise error(c.ERR_COUNT, f"{count} items of {layout.size} bytes are more than any memory holds")
        if not count or not layout.size:
            self.nbytes = 0
            return 0
        cdef wide offset = <wide>start * unit, reach = <wide>(count - 1) * layout.extent
        cdef wide low = offset + layout.true_lb + min(reach, <wide>0), high = offset + layout.true_ub + max(reach, <wide>0)
        cdef Loop items = layout.program.repeated(<int64_t>offset, count, layout.extent)
        if self.is_absolute:
            check_addresses(self, &items, low, high, writable)
        elif low < 0 or high > self.nbytes:
            # Programs pass a slice to say where a column starts, as C programs pass a pointer.
            whole = surroundings(self, holder)
            if low < whole.address - self.address or high > whole.address + whole.nbytes - self.address:
                problem = f"{count} items need bytes {bounded(low)} to {bounded(high)} of a buffer that has {self.nbytes}"
                raise error(c.ERR_BUFFER, problem)
        self.point_to(self.address, layout.program, items)
        return 0


cdef bint is_whole_array(Region region, int64_t start) noexcept:
    """Any other datatype or count has its own view of the array's order."""
    cdef TypeState datatype = region.datatype
    if not datatype.predefined or datatype.layout.basic is None or datatype.tile != region.view.itemsize:
        return False
    return not start and <wide>region.count * datatype.tile == region.nbytes


cdef int clear(object instance) noexcept:
    (<Region>instance).clear()
    (<Region>instance).datatype, (<Region>instance).code = None, None
    return 0


spares.keep_cleared_by(Region, clear)


cdef inline int64_t bounded(wide number) noexcept:
    return <int64_t>max(min(number, <wide>INT64_MAX), <wide>-INT64_MAX)


cdef int check_addresses(Region region, const Loop* items, wide low, wide high, bint writable) except -1:
    block = ALLOCATIONS.block_with(bounded(low), bounded(high)) if allocated else None
    if block is not None:
        return region.keep(block, False)
    if not (0 < low and high < INT64_MAX and are_accessible(items, 0, writable)):
        raise error(
            c.ERR_BUFFER,
            f"the items from {<object>bounded(low):#x} to {<object>bounded(high):#x} are not all in "
            f"{'writable' if writable else 'readable'} memory: "
            "with BOTTOM or None as the buffer, displacements must be addresses from Get_address",
        )
    return 0


cdef Region surroundings(Region part, holder):
    """All the memory of the array that `holder` is a slice of."""
    cdef Region whole
    owner = owners(holder)[-1]
    try:
        whole = part if owner is holder else memory_of(owner, not part.view.readonly)
    except (TypeError, ValueError, BufferError):
        return part
    return whole if 0 <= part.address - whole.address <= whole.nbytes - part.nbytes else part


cpdef Region memory_of(holder, bint writable, refusal=TypeError):
    cdef Region region = <Region>spares.make(Region)
    if get_plain_view(holder, &region.view):
        region.address, region.nbytes = <char*>region.view.buf, region.view.len
        if region.view.ndim > 1:
            region.signature = contents.arrangement_of(&region.view, contents.C_ORDER)
    else:
        open_unusual(region, holder, refusal)
    if writable and region.view.readonly:
        refuse_read_only(holder)
    return region


cdef int refuse_read_only(holder) except -1:
    raise BufferError(f"the buffer, a {type(holder).__name__}, is not writable")


cdef int open_unusual(Region region, holder, refusal) except -1:
    cdef bint is_buffer = PyObject_CheckBuffer(holder), has_objects
    cdef size_t address
    cdef int order
    cause = None
    if is_buffer:
        try:
            get_view(holder, &region.view)
        except (TypeError, ValueError) as reason:
            is_buffer, cause = False, reason
    if is_buffer:
        region.address, region.nbytes = <char*>region.view.buf, region.view.len
        order = contents.C_ORDER if PyBuffer_IsContiguous(&region.view, b"C") else contents.FORTRAN_ORDER
        region.signature = contents.arrangement_of(&region.view, order)
        has_objects = may_hold_objects(&region.view) and holds_references(holder, region.type_code())
    else:
        address, region.nbytes, readonly, region.code, owner = tensors.describe(holder, cause)
        region.address = <char*>address
        region.keep(owner, readonly)
        has_objects = region.code == "O" or (cause is not None and holds_references(holder, ""))
    if has_objects:
        raise refusal(
            f"this {type(holder).__name__} holds pointers to Python objects, not data: use the lower-case methods, "
            "such as send and recv"
        )
    if is_buffer and region.nbytes and not PyBuffer_IsContiguous(&region.view, b"A"):
        raise BufferError("the buffer is not contiguous: copy it, or describe it with a derived datatype")
    return 0


cdef Region all_memory():
    cdef Region region = <Region>spares.make(Region)
    region.is_absolute = True
    return region


cpdef object bytes_of(holder, bint writable=False):
    cdef Region region = memory_of(holder, writable)
    return memoryview(slice_of(region, 0, region.nbytes))


def bytes_at(address, nbytes, bint readonly):
    cdef int64_t start = saturated(address), length = saturated(nbytes)
    cdef Region region = <Region>spares.make(Region)
    block = ALLOCATIONS.block_with(address, address + nbytes)
    cdef bint writable = not readonly and (block is not None or is_accessible(start, length, True))
    if not (writable or block is not None or is_accessible(start, length, False)):
        raise ValueError(f"the {nbytes} bytes at {address:#x} are not all in this process's memory")
    region.keep(block, not writable)
    region.address, region.nbytes = <char*>start, length
    return memoryview(slice_of(region, 0, length))


@cython.no_gc
cdef class Exporter:
    cdef public object _view, _kept

    def __getbuffer__(self, Py_buffer* buffer, int flags):
        # The owner is one that the collector cannot see into, as it would clear a memoryview that is still exported.
        view = memoryview(self._view)
        cdef Buffer held = slice_of(memory_of(view, False), 0, view.nbytes)
        PyBuffer_FillInfo(buffer, held, held.address, held.nbytes, view.readonly, flags)
