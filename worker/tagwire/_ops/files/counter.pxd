cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport TypeState
from tagwire._engine.operation cimport Operation
from tagwire._engine.windows cimport Target, Window
from tagwire._native.arithmetic cimport Reduction
from tagwire._native.tables cimport Table
cimport tagwire._native.windows as actions
cimport tagwire._ops.windows.accesses as accesses
cimport tagwire._ops.windows.state as state
from tagwire._ops.windows.state cimport WindowCore
from tagwire._progress.communicator cimport Communicator
cimport tagwire._progress.spinning as spinning

cdef Reduction SUM
cdef TypeState WORD


@cython.final
cdef class Counter:
    cdef Communicator comm
    cdef WindowCore window
    cdef public int64_t place
    cdef int64_t nbytes

    cpdef void open(self) except *
    @cython.locals(targets=list)
    cdef void expose(self) except *
    @cython.locals(operand=Table)
    cpdef Operation add(self, int64_t amount, Table former, str call)
    cpdef void close(self) except *
