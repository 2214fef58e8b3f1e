cimport cython
from libc.stdint cimport int64_t

from tagwire._datatypes.layouts cimport Basic, Layout, TypeState
from tagwire._engine.operation cimport Operation
from tagwire._engine.windows cimport Target
from tagwire._native.arithmetic cimport Reduction
cimport tagwire._native.buffers as buffers
from tagwire._native.buffers cimport Buffer
cimport tagwire._native.sites as sites
cimport tagwire._native.windows as actions
from tagwire._native.windows cimport Access
cimport tagwire._ops.windows.state as state
from tagwire._ops.windows.state cimport WindowCore
cimport tagwire._progress.calls as calls

cdef int64_t LARGEST, SURELY_FITS, LONGEST_COPY, MOST_BACKLOG, REQUESTED_UP_TO

@cython.locals(access=Access)
cpdef Access describe(int action, Reduction kernel, Buffer data, Buffer result)
@cython.locals(both=Buffer)
cpdef Buffer swap_operands(Buffer new, Buffer compared)
@cython.locals(is_active=bint, prefers_request=bint)
cdef Operation _issue(WindowCore core, Target target, Access access, str call)
@cython.locals(target=Target, outside=int64_t, result=Buffer, nbytes=int64_t, step=int64_t)
cpdef Operation start(
    WindowCore core, Access access, int rank, int64_t disp, int64_t count, TypeState datatype, bint is_request, str call
)
@cython.locals(room=int64_t)
cdef int _locate(Access access, Target target, int64_t disp, int64_t count, TypeState datatype, str call) except -1
@cython.locals(size=int64_t, value=Basic)
cdef int64_t _item_of(Layout layout) except -1
cdef int _forget_if_detached(Target target) except -1
@cython.locals(offset=object, asked=int64_t)
cdef int _find_memory(WindowCore core, Target target, Access access, int64_t outside, str call) except -1
@cython.locals(put=int64_t, fetched=int64_t)
cdef int _record(Target target, Access access, int64_t now) except -1
cdef object _no_epoch(WindowCore core, int rank, str call)
