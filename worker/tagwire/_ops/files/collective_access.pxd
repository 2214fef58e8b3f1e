from tagwire._native.tables cimport Table
cimport tagwire._ops.files.access as accesses
from tagwire._ops.files.access cimport Access
cimport tagwire._ops.files.collective as collective
from tagwire._ops.files.collective cimport Collective
cimport tagwire._ops.files.plans as plans
from tagwire._ops.files.plans cimport Plan
from tagwire._ops.files.pointer cimport SharedPointer

cdef Py_ssize_t CONTENDED_WRITE

cpdef Collective routine_for(Access access)
cpdef void take_turn(Access access, str name) except *
cdef Collective _create(Access access)
cdef void _begin(Collective call, Access access) except *
