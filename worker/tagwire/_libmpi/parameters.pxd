cdef class Parameter:
    cdef int word, length_word, null
    cdef bint is_wide, has_wide_length
    cdef readonly object family

    cdef object read(self, long* words)
    cdef void write_back(self, long* words, object argument) noexcept
    cdef long write(self, long* words, object value) except? -1
    cdef list finished(self, long* words, object argument)
    cdef object value_after_failure(self, list finished)
    cdef long number(self, long* words, int word) noexcept
    cdef Py_ssize_t length(self, long* words) except -1
