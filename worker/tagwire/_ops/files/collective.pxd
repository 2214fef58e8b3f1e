cimport cython
from libc.stdint cimport int64_t

cimport tagwire._collectives.call as calls
from tagwire._collectives.call cimport Call
from tagwire._collectives.execution cimport Execution
cimport tagwire._collectives.payloads as payloads
from tagwire._engine.operation cimport Operation
from tagwire._native.buffers cimport Buffer
from tagwire._native.tables cimport Table
cimport tagwire._ops.blocking as blocking
cimport tagwire._ops.collectives as collectives
cimport tagwire._ops.files.background as background
from tagwire._progress.communicator cimport Communicator
from tagwire._progress.teams cimport Routine
cimport tagwire._progress.waiting as waiting


cdef class Collective(Routine):
    cdef readonly Communicator core
    cdef readonly Call messages
    cdef public object failure
    cdef public list read, written
    cdef public str verb, path
    cdef Routine steps
    cdef tuple arguments

    cpdef Collective following(self, steps)
    cpdef object run(self, steps, str name)
    cpdef bint advance(self) except -1
    cdef list operands(self)
    cdef list results(self)
    cdef object identity(self)
    cpdef void begin(self, str operation) except *
    cpdef void fail(self, cause) except *
    cpdef bint may_block(self, bint is_brief) noexcept
    @cython.locals(rank=Py_ssize_t)
    cpdef void require_same(self, Table table, Py_ssize_t column, str what) except *


@cython.locals(made=Collective)
cpdef Collective create(Communicator core, str verb, str path, tuple arguments=*)
