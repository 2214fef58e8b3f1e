cimport cython

cimport tagwire._datatypes.specs as specs
from tagwire._datatypes.regions cimport Region
cimport tagwire._native.handles as handles
from tagwire._native.buffers cimport Exported
from tagwire.mpi._comm.state cimport CommState

cpdef void run(CommState comm, tuple plan, str call) except *
@cython.locals(items=Exported)
cdef object _flat(argument, list copies, bint is_blocking)
cdef Region _own(CommState comm, spec, bint writable, bint may_be_in_place=*)
cdef Region _equal_blocks(CommState comm, spec, bint writable)
cdef object _how(op, Region items)
cdef Region _operand(sendbuf, Region recv, count)
cdef tuple _reduction(algorithm, sendbuf, recvbuf, op)
