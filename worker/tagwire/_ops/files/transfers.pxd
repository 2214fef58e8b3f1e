cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
cimport tagwire._checks.usage as usage
cimport tagwire._native.handles as handles
from tagwire._native.handles cimport HandleFields, StatusFields
cimport tagwire._native.states as states
cimport tagwire._ops.blocking as blocking
cimport tagwire._ops.files.access as accesses
from tagwire._ops.files.access cimport Access
cimport tagwire._ops.files.background as background
cimport tagwire._ops.files.collective_access as collective_access
from tagwire._ops.files.state cimport OpenFile
cimport tagwire._ops.requests as requests
from tagwire._ops.requests cimport RequestState
cimport tagwire._progress.calls as calls
cimport tagwire._progress.interrupts as interrupts


cdef class FileRequest(RequestState):
    cdef Operation task

    cpdef void describe(self, StatusFields status) except *
    cpdef void dispose(self) except *


cpdef void run(Access access, bint is_collective, StatusFields status, str call) except *
cpdef RequestState start(Access access, bint is_collective, str call)
@cython.locals(request=FileRequest, operation=Operation)
cdef RequestState _start(Access access, bint is_collective, str call)
@cython.locals(state=RequestState)
cpdef void begin(Access access, str call) except *
cpdef void end(OpenFile file, bint writes, int pointer, StatusFields status, str call) except *
cdef Operation _start_alone(Access access, str call)
cdef void _report(StatusFields status, int64_t nbytes) noexcept
