cimport cython
from libc.stdint cimport int64_t

from tagwire._engine.one_sided cimport OneSided
from tagwire._engine.operation cimport Operation
from tagwire._engine.windows cimport Target, Window
from tagwire._native.barriers cimport SharedBarrier
from tagwire._progress.communicator cimport Communicator
from tagwire._progress.loop cimport ProgressLoop
cimport tagwire._progress.waiting as waiting

cdef int LOCKING, NONE, LOCKED, UNCHECKED, STARTED, FENCED, ALL_LOCKED


@cython.final
cdef class WindowCore:
    cdef readonly Communicator comm
    cdef ProgressLoop loop
    cdef OneSided engine
    cdef readonly Window window
    cdef readonly int flavor
    cdef int epoch, locks
    cdef bint has_accessed
    cdef object unlocked
    cdef int64_t posts
    cdef readonly object base
    cdef list started, completions
    cdef readonly dict parts, attached
    cdef SharedBarrier barrier
    cdef public object mapping, world_mates, log

    cdef Operation flush(self, Target target, bint is_local)


cdef int complete(Operation operation, str call) except -1
