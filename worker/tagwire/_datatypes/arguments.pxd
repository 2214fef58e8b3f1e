from libc.stdint cimport int64_t

cimport tagwire._native.handles as handles

cpdef object integer(object value)
cpdef int64_t small(object value) except? -1
cpdef list exactly(Py_ssize_t length, object values)
cpdef list integers(object values, object length=*)
cpdef bint is_integer(object value) except -1
cpdef list one_or_each(object values, Py_ssize_t length)
cpdef object text(object value)
