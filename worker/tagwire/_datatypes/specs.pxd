cimport cython
from libc.stdint cimport int64_t

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.regions as regions
from tagwire._datatypes.layouts cimport Layout, TypeState
from tagwire._datatypes.pointers cimport Pointer
from tagwire._datatypes.regions cimport Region
cimport tagwire._native.handles as handles

cdef dict _by_code
cdef list _by_letter
cdef object _InPlaceType, _Marker

cpdef bint is_in_place(spec) except -1
cpdef Region resolve(spec, bint writable, int64_t blocks=*, bint at_most=*)
@cython.locals(start=int64_t, count=int64_t, may_overstate=bint)
cdef Region _resolve_fields(spec, bint writable, int64_t blocks, bint at_most)
@cython.locals(block=Py_ssize_t, start=int64_t, count=int64_t, each=int64_t, extra=int64_t)
cpdef list resolve_blocks(spec, bint writable, Py_ssize_t blocks)
cpdef list resolve_typed_blocks(spec, bint writable, Py_ssize_t blocks)
cdef tuple _fields(spec)
cdef Region _memory(holder, bint writable, bint has_type)
cdef TypeState _datatype(typespec, Region memory)
@cython.locals(datatype=TypeState)
cdef TypeState _inferred_datatype(Region memory)
cdef TypeState _datatype_by_code(code)
cdef TypeState datatype_of(typespec)
cpdef TypeState state_of_datatype(datatype)
@cython.locals(extent=int64_t)
cdef int64_t _inferred_count(Region memory, TypeState datatype, int64_t start, int64_t blocks) except? -1
cdef object _no_count(Region memory, TypeState datatype, int64_t start, int64_t blocks)
cdef Pointer _pointer(spec)
cdef int64_t _count(value) except? -1
cdef bint _is_sequence(value) noexcept
