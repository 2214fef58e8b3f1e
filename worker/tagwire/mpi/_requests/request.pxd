cimport cython

from tagwire._collectives.execution cimport Execution
cimport tagwire._datatypes.arguments as arguments
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
cimport tagwire._native.handles as handles
cimport tagwire._native.states as states
from tagwire._native.handles cimport StatusFields
cimport tagwire._ops.requests as ops
from tagwire._ops.requests cimport RequestState
cimport tagwire._progress.calls as calls
from tagwire.mpi._comm.state cimport CommState

cpdef object handle_for(RequestState state, str call)
cpdef object started(CommState comm, Operation operation, Operation receive, Codec codec, str call)
cpdef object persistent(RequestState state)
cpdef object of_collective(CommState comm, Execution execution, str call)
cpdef object persistent_collective(CommState comm, Execution execution)
cdef tuple _one(request, status, str call, bint loads)
cdef tuple _any(requests, status, str call, bint loads)
cdef tuple _all(requests, statuses, str call, bint loads)
cdef tuple _some(requests, statuses, str call, bint loads)
cdef void _report_each(list requests, statuses) except *
cdef list _listed(requests)
cdef list _statuses(statuses, Py_ssize_t count)
cdef object _partitioned(request, kind)
