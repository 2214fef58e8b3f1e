cdef object plain_value(const char* data, Py_ssize_t length)
