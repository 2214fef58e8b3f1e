cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.operation cimport Operation
from tagwire._engine.windows cimport Target
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.headers as headers
cimport tagwire._native.states as states
cimport tagwire._ops.receives as receives
cimport tagwire._ops.sends as sends
cimport tagwire._ops.windows.meetings as meetings
cimport tagwire._ops.windows.state as state
from tagwire._ops.windows.state cimport WindowCore
from tagwire._progress.communicator cimport Communicator
cimport tagwire._progress.spinning as spinning
cimport tagwire._progress.waiting as waiting

cdef int64_t NOCHECK, NOSUCCEED, OF_FENCES, OF_POSTS
cdef Buffer NOTHING


cdef int check_assertion(int64_t assertion, int64_t allowed, str call) except -1
cdef int check_no_epoch(WindowCore core, str call) except -1
cdef object _in_epoch(WindowCore core, str call)
cpdef void fence(WindowCore core, int64_t assertion) except *
@cython.locals(target=Target)
cpdef void end_all(WindowCore core, str call) except *
cdef int release(WindowCore core, Target target) except -1
@cython.locals(rank=int, completions=list, comm=Communicator, number=Buffer)
cpdef void post(WindowCore core, list ranks, int64_t assertion) except *
@cython.locals(rank=int, target=Target, started=list, comm=Communicator, room=Buffer)
cpdef void start(WindowCore core, list ranks, int64_t assertion) except *
@cython.locals(target=Target, started=list, comm=Communicator)
cpdef void complete(WindowCore core, str call) except *
cpdef bint wait(WindowCore core, bint blocks) except -1
@cython.locals(operation=Operation)
cdef Operation _first_unfinished(list operations)
cdef Communicator _lane(WindowCore core)
@cython.locals(target=Target)
cpdef void flush(WindowCore core, int rank, bint is_local, str call) except *
cpdef void sync(WindowCore core) except *
cdef object complete_accesses_to(WindowCore core, Target target, bint is_local, str call)
@cython.locals(target=Target, operation=Operation, targets=list, operations=list, index=Py_ssize_t)
cdef object complete_accesses(WindowCore core, bint is_local, str call)
@cython.locals(target=Target)
cdef int send_notes(WindowCore core, Target only, bint must_arrive) except -1
cdef object _take_failure(WindowCore core, Target target, Operation operation)
