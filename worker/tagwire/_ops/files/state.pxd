cimport cython
from libc.stdint cimport int64_t

from tagwire._native.disk cimport Descriptor
from tagwire._ops.files.pointer cimport SharedPointer
from tagwire._ops.files.views cimport View
from tagwire._progress.communicator cimport Communicator

cdef int RDONLY, WRONLY, SEQUENTIAL
cdef object SEEK_SET, SEEK_CUR, SEEK_END


@cython.final
cdef class OpenFile:
    cdef readonly Communicator core
    cdef readonly Descriptor descriptor
    cdef readonly str path
    cdef readonly int amode
    cdef readonly dict hints
    cdef readonly SharedPointer shared
    cdef public View view
    cdef public int64_t position
    cdef public bint is_atomic, is_dirty, is_closed, is_regular, is_local, needs_locks
    cdef public object comm, absolute_path, split, latest_collective
    cdef object turn

    cpdef void check_mode(self, bint writes) except *
    cpdef void refuse_if_sequential(self, str verb) except *
    cpdef int64_t size(self) except -1
    cpdef int64_t offset(self) except -1
    cpdef void seek(self, int64_t offset, whence) except *
    @cython.locals(origin=int64_t)
    cpdef int64_t sought(self, int64_t offset, whence, int64_t position, int64_t size) except -1
    cpdef bint lock(self, int64_t offset, int64_t nbytes, bint writes) except -1
    cpdef void unlock(self) except *
