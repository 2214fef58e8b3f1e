cimport cython
from libc.stdint cimport int64_t

cimport tagwire._collectives.schedules as schedules
from tagwire._collectives.schedules cimport Schedule, Span, Step
from tagwire._engine.operation cimport Operation
from tagwire._native.arithmetic cimport Reduction
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer, Exported
cimport tagwire._native.contents as contents
cimport tagwire._native.headers as headers
from tagwire._progress.teams cimport Routine, Team

cdef Buffer NOTHING
cdef int64_t KEPT_SCRATCH


cdef class Execution(Routine):
    cdef readonly Team team
    cdef readonly Schedule schedule
    cdef public int64_t tag, signature
    cdef str name
    cdef int64_t sent_label
    cdef int root, expected
    cdef bint is_persistent, has_own_block
    cdef object send, recv
    cdef Reduction reduction
    cdef int64_t block_bytes
    cdef list offsets, scratch, sends
    cdef Py_ssize_t position

    @cython.locals(step=Step, steps=list, operation=Operation, sent=int)
    cpdef bint advance(self) except -1
    @cython.locals(copy=Execution)
    cpdef Execution replica(self)
    cdef list operands(self)
    cdef list results(self)
    @cython.locals(slot=Py_ssize_t, room=Buffer)
    cdef int retire(self) except -1


@cython.locals(source=Buffer, target=Buffer, other=Buffer)
cdef int _compute(Execution execution, Step step) except -1
@cython.locals(whole=Buffer, origin=int64_t, start=int64_t, length=int64_t, needed=int64_t)
cdef Buffer _memory(Execution execution, Span span)
@cython.locals(block=int64_t, fraction=int64_t, start=int64_t, length=int64_t, itemsize=int64_t, items=int64_t)
cdef int64_t _offset(Execution execution, int64_t position) except -1
@cython.locals(execution=Execution, sent=int, expected=int)
cpdef Execution execution_of(Team team, Schedule schedule, send, recv, int root, int64_t signature)
@cython.locals(execution=Execution)
cpdef Execution prepare(
    Team team, int form, send, recv, int64_t block_bytes, int root=*, bint in_place=*, Reduction reduction=*
)
@cython.locals(variants=list, planned=list, schedule=Schedule, variant=int64_t)
cpdef Schedule schedule_for(Team team, int form, int root, bint in_place, bint is_predefined, int64_t nbytes)
cdef list _listed(memory)
cdef object _windows(memory)
