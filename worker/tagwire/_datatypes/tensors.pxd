cdef tuple describe(holder, cause)
