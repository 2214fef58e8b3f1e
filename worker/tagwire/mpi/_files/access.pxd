cimport cython

cimport tagwire._datatypes.arguments as arguments
cimport tagwire._datatypes.specs as specs
cimport tagwire._native.handles as handles
cimport tagwire._ops.files.access as accesses
from tagwire._ops.files.access cimport Access
from tagwire._ops.files.state cimport OpenFile
cimport tagwire._ops.files.transfers as transfers
cimport tagwire.mpi._requests.request as request

@cython.locals(file=OpenFile)
cpdef OpenFile live(handle)
cdef Access _access(handle, buf, bint writes, int pointer, offset)
cdef void _run(Access access, bint is_collective, status, str call) except *
cdef object _start(Access access, bint is_collective, str call)
cdef void _begin(Access access, str call) except *
cdef void _end(handle, bint writes, int pointer, status, str call) except *
