cimport cython

from tagwire._engine.operation cimport Operation
cimport tagwire._native.sites as sites
cimport tagwire._native.states as states
from tagwire._progress.communicator cimport Communicator
cimport tagwire._progress.waiting as waiting

cdef list _requests
cdef dict _writes
cdef Py_ssize_t _tidy_at
cdef object _submit

@cython.locals(operation=Operation)
cpdef Operation start(Communicator core, work)
cpdef void run(Communicator core, Operation operation, work) except *
@cython.locals(each=Operation)
cpdef void remember(Operation operation, bint writes) except *
cpdef void forget(Operation operation) except *
@cython.locals(operation=Operation)
cpdef list take_lost_writes(Communicator core)
@cython.locals(operation=Operation)
cpdef list unfinished(Communicator core)
