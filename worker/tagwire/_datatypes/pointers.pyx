"""Buffers that C code gives by their address. Their bounds are unknown, so only a null pointer can be refused."""

cimport cython
from libc.stdint cimport INT64_MAX

cimport tagwire._native.handles as handles
cimport tagwire._native.spares as spares
from tagwire._datatypes.layouts cimport wide
from tagwire._datatypes.regions cimport all_memory, memory_of
from tagwire._native.buffers cimport slice_of

from tagwire import _constants as c
from tagwire._abi import HANDLES
from tagwire._datatypes.markers import IN_PLACE
from tagwire._errors import error

cdef enum:
    FEW_BYTES = 256

cdef object in_place = IN_PLACE
cdef long IN_PLACE_ADDRESS = IN_PLACE
cdef int BYTE = HANDLES["BYTE"]


@cython.final
@cython.freelist(8)
cdef class Pointer:
    cpdef Region items(self, bint writable, int64_t blocks):
        if <wide>self.count * blocks > INT64_MAX:
            raise error(c.ERR_COUNT, f"{blocks} blocks of {self.count} items are more than any memory holds")
        cdef Region items = self.select(0, self.count * blocks, datatype_for(self.datatype, self.count), writable)
        if self.copies_few and items.datatype.tile and 0 < items.nbytes <= FEW_BYTES:
            copy = items.address[: items.nbytes]
            return memory_of(copy, False).select(copy, 0, 1, items.count, items.datatype, False)
        return items

    cdef list blocks(self, bint writable, Py_ssize_t blocks):
        cdef list found = []
        cdef int64_t count, offset
        cdef TypeState datatype
        if blocks and (self.counts == NULL or self.displacements == NULL):
            raise error(c.ERR_ARG, "the array of counts or of displacements is a null pointer")
        for block in range(blocks):
            count = number_in(self.counts, block, self.has_wide_counts)
            offset = number_in(self.displacements, block, self.has_wide_displacements)
            datatype = datatype_for(self.datatype if self.datatypes == NULL else self.datatypes[block], count)
            if self.datatypes == NULL:
                offset *= datatype.layout.extent
            found.append(self.select(offset, count, datatype, writable))
        return found

    cdef Region select(self, int64_t offset, int64_t count, TypeState datatype, bint writable):
        if not self.address:
            return all_memory().select(None, offset, 1, count, datatype, writable)
        cdef Region region = <Region>spares.make(Region)
        region.nbytes = INT64_MAX
        if datatype.tile:
            region.address = <char*>(self.address + offset)
            return region.select(None, 0, 1, count, datatype, writable)
        return region.select(None, self.address + offset, 1, count, datatype, writable)


cdef inline TypeState datatype_for(int number, int64_t count):
    """No items need no datatype."""
    cdef handles.HandleFields handle = handles.find(number)
    if handle is not None and type(handle.state) is TypeState and (count or (<TypeState>handle.state).committed):
        return <TypeState>handle.state
    if count:
        raise error(c.ERR_TYPE, "this datatype is null, or has been freed")
    return <TypeState>handles.find(BYTE).state


cpdef object pointer_to(long address, int64_t count, int datatype):
    if address == IN_PLACE_ADDRESS:
        return in_place
    cdef Pointer pointer = Pointer.__new__(Pointer)
    pointer.address, pointer.count, pointer.datatype = address, count, datatype
    return pointer


cpdef object bytes_from(long address, int64_t nbytes):
    if nbytes < 0 or (nbytes and not address):
        raise error(c.ERR_SIZE if nbytes < 0 else c.ERR_BUFFER, f"there are no {nbytes} bytes at {address:#x}")
    cdef Region region = <Region>spares.make(Region)
    region.address, region.nbytes = <char*>address, nbytes
    return memoryview(slice_of(region, 0, nbytes))
