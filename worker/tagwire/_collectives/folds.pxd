cimport cython

cimport tagwire._collectives.call as calls
from tagwire._collectives.call cimport Call
cimport tagwire._collectives.payloads as payloads
from tagwire._datatypes.pickles cimport Codec
from tagwire._engine.operation cimport Operation
from tagwire._progress.teams cimport Team

cdef object _Failure


@cython.final
cdef class _Fold:
    cdef Call call
    cdef Codec codec
    cdef object op, array, own, parent
    cdef tuple heads
    cdef Py_ssize_t before
    cdef list operands

    @cython.locals(index=Py_ssize_t)
    cdef object total(self, bint keep)
    cdef tuple packed(self, value)
    cdef object _load(self, payload, bint copy)
    cdef object _apply(self, left, right)


@cython.locals(fold=_Fold)
cdef _Fold _begin(Team team, str name, value, op, Codec codec, root)
cpdef object unwrap(value)
cpdef void check_function(op, rank) except *
