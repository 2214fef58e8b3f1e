cdef void* checked(long address) except NULL
cpdef list integers(long address, Py_ssize_t count, bint is_wide=*)
cpdef void put_integers(long address, list values, bint is_wide=*) except *
cpdef str text(long address)
cpdef Py_ssize_t put_text(long address, str value, Py_ssize_t room) except -1
